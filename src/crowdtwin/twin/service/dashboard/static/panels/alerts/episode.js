// @ts-check
// The selected alert, and the stored counts round it when it is a thing of the past.

import { useEffect, useState } from "../../vendor/preact-htm.js";
import { get } from "../../feed/api.js";
import { epochSeconds } from "../../format.js";

const STEPS = 90; // that are asked for; the store's own may be longer
const MARGIN = 0.25; // of an alert's length, shown before and after it
const LEAST_MARGIN = { tracked: 60, counted: 600 }; // s
const LEAST_STEP = { tracked: 10, counted: 60 }; // s; a replay of counts stores none more often
const LEAD_IN = 15; // s before an alert that the plan plays

/**
 * @typedef {{ id: string, zone: string | null, opened: number, time: number, closed?: string | null }} Alert
 * @typedef {{ alert?: string, incident?: Alert, isRecalled?: boolean }} Selection
 * @typedef {{ time: number, alerts: Alert[], ended: Alert[] }} State
 * @typedef {{ plan: { back: number } | null }} Site
 * @typedef {{ time: number, zone: string, count: number | null }} Point
 * @typedef {{ id: string, from: number, to: number, mark: number, worst: number, counts: Map<string, Point[]> }} Episode
 */

/**
 * The selected alert wherever it is listed, whether it is `over`, and whether it is to be looked back on.
 * @param {State} state
 * @param {Selection} selected
 */
export function selectedAlert(state, selected) {
  const named = (/** @type {Alert} */ { id }) => id === selected.alert;
  const open = state.alerts.find(named);
  const alert = open ?? state.ended.find(named) ?? selected.incident;
  return alert ? { ...alert, over: !open, isPast: !open || Boolean(selected.isRecalled) } : null;
}

/**
 * Null while the feed's own past will do. Each count is the most of its step, so that it matches the alert.
 * @param {Site} site
 * @param {State} state
 * @param {Selection} selected
 */
export function useEpisode(site, state, selected) {
  const [episode, setEpisode] = useState(/** @type {Episode | null} */ (null));
  useEffect(() => {
    const alert = selectedAlert(state, selected);
    if (!alert || !(site.plan ? alert.opened - LEAD_IN < state.time - site.plan.back : alert.isPast)) return undefined;
    const end = alert.over ? epochSeconds(alert.closed ?? alert.time) : state.time;
    const kind = site.plan ? "tracked" : "counted";
    const margin = Math.max(MARGIN * (end - alert.opened), LEAST_MARGIN[kind]);
    const from = Math.max(Math.floor(alert.opened - margin), 0);
    const to = Math.min(Math.ceil(end + margin), state.time);
    const leaving = new AbortController();
    get("api/history", { from, to, step: Math.max((to - from) / STEPS, LEAST_STEP[kind]) }, { signal: leaving.signal })
      .catch(() => [])
      .then((/** @type {{ time: string, zone: string, peak: number | null }[]} */ rows) => {
        if (leaving.signal.aborted) return;
        const points = rows.map(({ time, zone, peak }) => ({ time: epochSeconds(time), zone, count: peak }));
        const counts = Map.groupBy(points, ({ zone }) => zone);
        const worst = fullestTime(counts.get(alert.zone ?? "") ?? [], alert.opened, end);
        setEpisode({ id: alert.id, from, to, mark: alert.opened, worst, counts });
      });
    return () => {
      leaving.abort();
      setEpisode(null);
    };
  }, [selected]);
  return episode?.id === selected.alert ? episode : null;
}

/** @param {Point[]} points @param {number} opened @param {number} end */
function fullestTime(points, opened, end) {
  const during = points.filter(({ time }, at) => time <= end && !(points[at + 1]?.time <= opened));
  const [fullest] = during.toSorted((a, b) => (b.count ?? 0) - (a.count ?? 0));
  return Math.max(fullest?.time ?? opened, opened);
}
