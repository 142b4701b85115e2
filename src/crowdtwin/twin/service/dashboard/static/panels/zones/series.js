// A zone's counts through time: `{ past, now, ahead, changed }`, each point `{ time, count, low, high }`.
// `changed` is a what-if's forecast. An unknown count is null, never zero.

const FRESH = 0.15; // of its horizon: a forecast no older than that passes for one made now
const UNKNOWN = { count: null, low: null, high: null, basis: "unknown" };

/** What the feed says of the zone at `index`. While an old alert is shown, the past is that alert's. */
export function seriesOf({ state, history, forecast, shownEpisode }, index) {
  const past = shownEpisode
    ? (shownEpisode.counts.get(state.zones[index].zone) ?? [])
    : (history?.times.map((time, at) => ({ time, count: history.counts[index][at] })) ?? []);
  const ahead = forecast?.horizons.map((horizon, at) => ({
    time: forecast.time + horizon,
    horizon,
    count: forecast.count[index][at],
    low: forecast.low[index][at],
    high: forecast.high[index][at],
  }));
  return { past, now: state.zones[index], ahead: upcoming(ahead, state.time) };
}

export const upcoming = (points = [], now) => points.filter(({ time }) => time > now);

/** Seconds until a forecast's point: its horizon, unless the forecast has aged. */
export const leadOf = ({ time, horizon }, now) => (time - now > (1 - FRESH) * horizon ? horizon : time - now);

/** A series' figure at `time`, or now if that is null: the latest count before it, or the forecast for it. */
export function figureAt({ past, now, ahead }, time) {
  if (time == null) return now;
  if (time <= now.time) {
    const { count, partial } = past.findLast((point) => point.time <= time) ?? {};
    return count == null ? UNKNOWN : { ...UNKNOWN, count, partial, basis: "earlier" };
  }
  const next = ahead.findIndex((point) => point.time >= time);
  // A forecast is a little old by the time it is shown, so its last point stands until the next is made.
  const overshoot = next < 0 && ahead.length > 0 && time <= ahead.at(-1).time + FRESH * ahead.at(-1).horizon;
  const [before, after] = overshoot ? [ahead.at(-1), ahead.at(-1)] : [ahead[next - 1] ?? now, ahead[next]];
  if (after?.count == null || before.count == null) return UNKNOWN;
  const share = overshoot ? 0 : (time - before.time) / (after.time - before.time);
  const between = (name) => before[name] + share * (after[name] - before[name]);
  return {
    count: between("count"),
    low: between("low"),
    high: between("high"),
    basis: "forecast",
    partial: after.partial,
  };
}

/** The figure of the zone at `index`, as its card shows it at `time`. */
export const zoneAt = (twin, index, time) => figureAt(seriesOf(twin, index), time);

/** The sum of several series over the same times. A point that leaves out an unknown one is `partial`. */
export function sumOf(parts) {
  function add(points) {
    const known = points.filter((point) => point?.count != null);
    if (!known.length) return { ...points[0], ...UNKNOWN };
    const total = (name) => known.reduce((sum, point) => sum + point[name], 0);
    const basis = known.every((point) => point.basis === "measured") ? "measured" : "inferred";
    const partial = known.length < points.length || known.some((point) => point.partial);
    return { ...known[0], count: total("count"), low: total("low"), high: total("high"), basis, partial };
  }
  const along = (name) => parts[0][name]?.map((_, at) => add(parts.map((part) => part[name][at])));
  return {
    past: along("past"),
    now: add(parts.map(({ now }) => now)),
    ahead: along("ahead"),
    changed: along("changed"),
  };
}

/** The capacity of several places together, if each has one. */
export const capacityOf = (parts) =>
  parts.every(({ capacity }) => capacity) ? parts.reduce((sum, { capacity }) => sum + capacity, 0) : null;
