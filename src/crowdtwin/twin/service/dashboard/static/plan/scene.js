// What there is to draw at the page's time: from the feed, from the twin's memory, or from its forecast.

import { useEffect, useMemo, useRef, useState } from "../vendor/preact-htm.js";
import { request } from "../feed/api.js";
import { readMoments } from "../feed/wire.js";
import { useSection } from "../feed/wishes.js";
import { towards } from "./motion.js";

const STALE_FORCES = 5; // s, after which a field no longer stands for the time shown
const LONGEST_GAP = 30; // s between two moments, across which people are moved
const FORECAST_KEPT = 5; // s for which a paused page keeps to one forecast, so that it can be studied
const FORECAST_OVERRUN = 15; // s past its last moment for which a forecast stands: it was made a while ago

/**
 * `{ era, people, crowd, forces, coverage, doors, alerts, missing }`. `crowd` is what density and flow are taken
 * from: the people, or all the members of the forecast. `alerts` are those open at a past time.
 * `recorded` are force fields that stand in for the twin's own, in order of time. Where the people are no longer
 * known, the nearest of them is the `field` that density is taken from.
 */
export function useScene({ player: { era, time, playing }, state, forecast, blind, layers, recorded }) {
  const live = {
    people: useSection("people", true),
    forces: useSection("forces", era === "live" && layers.forces),
    coverage: useSection("coverage", Boolean(layers.coverage || blind)),
  };
  const wanted = [layers.forces && !recorded && "forces", layers.coverage && "coverage"].filter(Boolean).join(" ");
  const past = usePast(era === "past" ? time : null, wanted);
  const ahead = useAhead(era === "future", playing ? null : forecast?.time);
  const loaded = era === "past" ? past : ahead;
  const moment = useMemo(() => loaded && momentAt(loaded.moments, time), [loaded, time]);

  const scene = { era, doors: era === "past" ? {} : state.doors };
  if (era === "live") Object.assign(scene, live);
  else if (era === "past") Object.assign(scene, moment, recorded && { forces: nearest(recorded, time) });
  else if (time < loaded?.moments.at(-1)?.time + FORECAST_OVERRUN)
    Object.assign(scene, moment, { coverage: live.coverage });
  if (era === "past" && recorded && loaded && !scene.people) scene.field = scene.forces;
  // A long alert's frames are thinned out, so the nearest stands for longer.
  else if (Math.abs(scene.forces?.time - (time ?? state.time)) > STALE_FORCES) scene.forces = null;
  const missing = loaded && !scene.people && (scene.field ? ONLY_DENSITY : (loaded.failure ?? MISSING[era]));
  return { ...scene, crowd: scene.ensemble ?? scene.people, missing };
}

const MISSING = { past: "People are not in memory for this time.", future: "Places are not forecast for this time." };
const ONLY_DENSITY = "Only the density round the alert is kept for this time.";

const nearest = (moments, time) =>
  moments.reduce((best, next) => (Math.abs(next.time - time) < Math.abs(best.time - time) ? next : best));

/** The nearest moment, with its people moved on or back to `time`. */
function momentAt(moments, time) {
  if (!moments.length) return null;
  const near = nearest(moments, time);
  const other = moments[moments.indexOf(near) + (time < near.time ? -1 : 1)];
  if (!other || Math.abs(other.time - near.time) > LONGEST_GAP) return near;
  return { ...near, people: towards(near.people, other.people, (time - near.time) / (other.time - near.time)) };
}

/** A few moments round `time`. More are asked for before they run out. */
function usePast(time, wanted) {
  return useMoments("live/past", time != null && { time, wanted }, ({ asked, moments }) => {
    const covered = time >= moments[0]?.time && time <= moments.at(-2)?.time;
    return asked.wanted === wanted && (covered || Math.abs(time - asked.time) < (moments.length ? 0.01 : 1));
  });
}

/** The moments of a forecast. `made` is when the twin's latest was, or null to keep to the one in hand. */
function useAhead(active, made) {
  const since = useRef();
  if (made != null) since.current = made;
  const asked = active && { made: since.current };
  return useMoments("live/ahead", asked, (loaded) => !(asked.made - (loaded.asked.made ?? 0) > FORECAST_KEPT));
}

/** `{ asked, moments, failure }`, or null until there is an answer. One request at a time is on its way. */
function useMoments(path, asked, suffices) {
  const [loaded, setLoaded] = useState(null);
  const busy = useRef(false);
  useEffect(() => {
    if (!asked) return setLoaded(null);
    if (busy.current || (loaded && suffices(loaded))) return undefined;
    busy.current = true;
    request(path, { parameters: asked })
      .then(async (reply) => ({ moments: readMoments(await reply.arrayBuffer()) }))
      .catch(({ message }) => ({ moments: [], failure: message }))
      .then((answer) => {
        busy.current = false;
        setLoaded({ asked, ...answer });
      });
    return undefined;
  }, [JSON.stringify(asked), loaded]);
  return asked ? loaded : null;
}
