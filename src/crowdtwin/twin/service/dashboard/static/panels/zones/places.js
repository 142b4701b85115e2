// Every zone with its series over the chosen range, from the feed, the store, the day's forecast and a what-if.

import { useMemo } from "../../vendor/preact-htm.js";
import { nameOfZone } from "../../feed/names.js";
import { duration, epochSeconds } from "../../format.js";
import { usePolled, usePreference } from "../../hooks.js";
import { entryOf } from "../parts/passages.js";
import { capacityOf, seriesOf, sumOf, upcoming } from "./series.js";

const [HOUR, DAY] = [3600, 86400];
const SHORTEST_BACK = 120; // s
const LONGER_RANGES = [
  { back: HOUR, ahead: HOUR / 2, step: 30 },
  { back: DAY, ahead: DAY, step: 600 },
  { back: 7 * DAY, ahead: DAY, step: HOUR },
];
const STORED_POINTS = 150; // in the shortest range
const REFRESH_SECONDS = 60;

/** The chosen range, `{ back, ahead, step }` in seconds, with the props of a `Choice` among all. */
export function useRange(site, history) {
  const reach = history?.reach ?? 0;
  const shortest = Math.max(2 * reach, SHORTEST_BACK);
  const ranges = [
    { back: shortest, ahead: reach, step: Math.ceil(shortest / STORED_POINTS) },
    ...LONGER_RANGES.filter(({ back }) => back > shortest),
  ];
  const [back, onChoose] = usePreference(`range.${site.name}`, site.plan && site.reach < HOUR ? shortest : DAY);
  const range = ranges.find((one) => one.back === back) ?? ranges[0];
  const options = ranges.map((one) => [one.back, duration(one.back)]);
  return [range, { label: "Range", options, value: range.back, onChoose }];
}

/** `places` in the site's order, the `outermost` of them, and the `span` that charts look back and ahead. */
export function usePlaces({ site, state, history, forecast, whatIf, time, shownEpisode }, range) {
  const parameters = { from: Math.floor(state.time - range.back - range.step), step: range.step };
  const stored = useByZone(usePolled("api/history", REFRESH_SECONDS, { parameters, key: range.back }).value);
  const beyond = range.ahead > site.reach;
  const day = useByZone(usePolled(beyond ? "api/forecast/day" : null, REFRESH_SECONDS).value);
  const unchanged = useByZone(whatIf.result?.unchanged.occupancy);
  const changed = useByZone(whatIf.result?.changed.occupancy);

  function placeOf(zone, index) {
    const { past, now, ahead } = seriesOf({ state, history, forecast, shownEpisode }, index);
    const earlier = (stored.get(zone.id) ?? []).filter(({ time }) => time < (past[0]?.time ?? now.time));
    const later = upcoming(day.get(zone.id), (ahead.at(-1)?.time ?? now.time) + range.step);
    const future = changed.has(zone.id)
      ? { ahead: upcoming(unchanged.get(zone.id), now.time), changed: upcoming(changed.get(zone.id), now.time) }
      : { ahead: [...ahead, ...later.filter(({ horizon }) => horizon <= range.ahead)] };
    return { ...zone, name: nameOfZone(zone.id), past: shownEpisode ? past : [...earlier, ...past], now, ...future };
  }

  const whole = useMemo(
    () => rolledUp(site.zones.map(placeOf), site.parents),
    [site, state, history, forecast, stored, day, changed, shownEpisode],
  );
  const byId = new Map(descendants(whole).map((place) => [place.id, place]));

  const whatIfReach = whatIf.result?.changed.occupancy.at(-1)?.horizon;
  const back = time != null && time < state.time - range.back ? Math.max(history?.span ?? 0, range.back) : range.back;
  let span = whatIfReach ? { back: Math.min(back, whatIfReach), ahead: whatIfReach } : { back, ahead: range.ahead };
  if (shownEpisode) span = { back: state.time - shownEpisode.from, ahead: shownEpisode.to - state.time, isPast: true };
  return { places: site.zones.map(({ id }) => byId.get(id)), outermost: whole.parts, span };
}

/** A tree in which each place has its `parts`. One with no count or capacity of its own takes their sum. */
function rolledUp(places, parents) {
  const within = Map.groupBy(places, ({ id }) => entryOf(parents, id) ?? null);
  function grown(place) {
    const parts = within.get(place.id)?.map(grown);
    if (!parts) return place;
    return {
      ...place,
      ...(place.now.count == null && sumOf(parts)),
      capacity: place.capacity ?? capacityOf(parts),
      parts,
    };
  }
  return { parts: within.get(null)?.map(grown) ?? [] };
}

const descendants = ({ parts = [] }) => parts.flatMap((part) => [part, ...descendants(part)]);

/** The API's rows as points, by zone. */
function useByZone(rows) {
  const point = (row) => ({ ...row, time: epochSeconds(row.time) + (row.horizon ?? 0) });
  return useMemo(() => Map.groupBy(rows?.map(point) ?? [], ({ zone }) => zone), [rows]);
}
