// Goes to the selected alert, and plays what the twin saw there.

import { useEffect, useRef, useState } from "../vendor/preact-htm.js";
import { get } from "../feed/api.js";
import { zoneShape } from "./places.js";

const LEAD_IN = 15; // s before an alert that can be scrubbed to, where the twin kept no forces
const START_BEFORE = 8; // s before it that playing starts
const SURROUNDINGS = 1.6; // times its radius that are shown round it
const LEAST_RADIUS = 5; // m
const LEAST_DENSITY = 0.025; // people per m² in a cell whose forces mean anything

/** `{ frames, replay, lacking }`: the force fields kept of `alert`, and whether nothing is left to play. */
export function useEvidence({ alert, isRecalled, episode, plan, storey, onStorey, camera, player }) {
  const [found, setFound] = useState({});
  const [round, setRound] = useState(0);
  const latest = useRef();
  latest.current = player;
  const id = alert?.id;

  useEffect(() => {
    if (!id) return undefined;
    const leaving = new AbortController();
    if (alert.place) onStorey(alert.place.storey);
    framesOf(alert, plan, leaving.signal).then((frames) => {
      if (leaving.signal.aborted) return;
      const clip = alert.place || alert.isPast ? clipOf(alert, frames, latest.current.now, plan.back) : null;
      setFound({ id, frames, lacking: !clip });
      if (clip) latest.current.playClip(clip, clip.mark - START_BEFORE);
    });
    return () => {
      leaving.abort();
      setFound({});
      if (latest.current.clip) latest.current.goLive();
    };
  }, [id, round, isRecalled]);

  // With nothing to play, the counts of that time can still be shown.
  useEffect(() => {
    if (found.lacking && episode?.id === found.id && alert.isPast) latest.current.showClip(episode, episode.worst);
  }, [found, episode]);

  const arrived = Boolean(alert?.place && camera.view && storey.id === alert.place.storey);
  useEffect(() => {
    if (!arrived) return undefined;
    const { x, y } = alert.place;
    const reach = SURROUNDINGS * Math.max(alert.extent ?? 0, LEAST_RADIUS);
    camera.show(alert.x == null ? zoneShape(plan, alert.zone).bounds : [x - reach, y - reach, x + reach, y + reach]);
    return camera.showAll;
  }, [id, round, arrived]);

  if (!id || found.id !== id || !(alert.place || alert.isPast)) return {};
  return found.lacking ? found : { ...found, replay: () => setRound(round + 1) };
}

const secondsOf = (time) => (typeof time === "string" ? Date.parse(time) / 1000 : time);

/** As long as its forces were kept, or else as long as its people are in memory. An open one runs into the present. */
function clipOf(alert, frames, now, back) {
  const [mark, goesLive] = [secondsOf(alert.opened), !alert.over];
  const from = frames ? frames[0].time : Math.max(mark - LEAD_IN, now - back);
  const to = frames ? frames.at(-1).time : alert.over ? secondsOf(alert.closed ?? alert.time) : now;
  return to > from && (frames || mark > from) ? { from, to, mark, goesLive } : null;
}

/** In the columns that feed/wire.js gives for forces; null if the twin has none. */
async function framesOf(alert, plan, signal) {
  if (alert.x == null && !alert.isPast) return null; // a zone that is too full is best seen as it is now
  const grids = await get(`api/alerts/${encodeURIComponent(alert.id)}/review`, {}, { signal }).catch(() => []);
  return grids.length > 1 ? grids.map((frame) => columnsOf(frame, plan)) : null;
}

function columnsOf({ time, storey, x, y, cell, density, predicted, observed }, plan) {
  const cells = density.flatMap((line, row) =>
    line.flatMap((value, column) => (value > LEAST_DENSITY ? [[row, column]] : [])),
  );
  const axes = (grid) => [0, 1].map((axis) => cells.map(([row, column]) => grid[row][column][axis]));
  return {
    time: secondsOf(time),
    count: cells.length,
    size: cell,
    x: cells.map(([, column]) => x + (column + 0.5) * cell),
    y: cells.map(([row]) => y + (row + 0.5) * cell),
    storey: new Uint8Array(cells.length).fill(plan.storeys.findIndex(({ id }) => id === storey)),
    density: cells.map(([row, column]) => density[row][column]),
    expected: axes(predicted),
    observed: axes(observed),
  };
}
