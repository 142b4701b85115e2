// Moves the page's time: by hand, or by playing. A time of null is now.

import { useEffect, useMemo, useRef, useState } from "../vendor/preact-htm.js";

const TICK_MS = 200;
const FAST = 4; // times the usual speed
const USUAL_SECONDS = 360; // that the whole span takes to play, unless that would be slower than life
const IDLE_MS = 300_000; // after which a page that was left paused goes back to now
const LONGEST_DRIFT = 1.5; // s that the page's clock runs on without word from the twin

/**
 * Times are seconds since the epoch; `back` and `ahead` are how far from `now` the page may go.
 * A clip, `{ from, to, mark, goesLive }`, narrows that to a stretch of the past until the page is live again.
 */
export function usePlayer({ time, onTime, now: told, back, ahead }) {
  const [{ playing, clip, until }, setMode] = useState({});
  const [fast, setFast] = useState(false);
  const toldAt = useMemo(() => performance.now(), [told]);
  const now = told + Math.min((performance.now() - toldAt) / 1000, LONGEST_DRIFT);
  const [from, to] = clip ? [clip.from, clip.to] : [now - back, now + ahead];
  const era = time == null ? "live" : time > now && !clip ? "future" : "past";
  const usual = Math.max(Math.round((to - from) / USUAL_SECONDS), 1);
  // At the speed of life, the forecast would never get further ahead.
  const speed = usual * (fast || era === "future" ? FAST : 1);

  function goLive() {
    setMode({});
    onTime(null);
  }

  function seek(wanted) {
    setMode({ clip });
    onTime(Math.min(Math.max(wanted, from), to));
  }

  function play() {
    const again = era === "live" || time >= to - speed;
    setMode({ clip, playing: true, until: clip || era !== "past" ? to : null });
    if (again) onTime(clip ? from : now + speed);
  }

  function playClip(next, start) {
    setMode({ clip: next, playing: true, until: next.to });
    onTime(Math.max(start, next.from));
  }

  function showClip(next, at) {
    setMode({ clip: next });
    onTime(at);
  }

  function step(seconds) {
    const next = time + seconds * speed;
    if (next < (until ?? now)) onTime(next);
    else if (until == null || clip?.goesLive) goLive();
    else seek(until);
  }

  useTicks(playing && time != null, step);
  useReturn({ time, told, playing, goLive });
  useEffect(() => {
    if (time == null) setMode({});
  }, [time == null]);

  const controls = { seek, play, playClip, showClip, goLive, pause: () => setMode({ clip }), toggleFast: () => setFast(!fast) };
  return { time, now, from, to, era, clip, playing, fast, speed, usual, ...controls };
}

/** Calls the latest `step` with the seconds since its last call. */
function useTicks(running, step) {
  const latest = useRef();
  latest.current = step;
  useEffect(() => {
    if (!running) return undefined;
    let last = performance.now();
    const timer = setInterval(() => {
      const since = performance.now() - last;
      last += since;
      latest.current(since / 1000);
    }, TICK_MS);
    return () => clearInterval(timer);
  }, [running]);
}

/** No screen stays in another time for ever: not one left paused, nor one that the clock has caught up with. */
function useReturn({ time, told, playing, goLive }) {
  const wasAhead = useMemo(() => time > told + LONGEST_DRIFT, [time]);
  useEffect(() => {
    if (wasAhead && !playing && time <= told) goLive();
  }, [told]);
  useEffect(() => {
    if (time == null) return undefined;
    const timer = setTimeout(goLive, IDLE_MS);
    return () => clearTimeout(timer);
  }, [time]);
}
