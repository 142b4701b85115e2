// The pieces of a zone's card: its count against its capacity, what that rests on, and what comes next.

import { html } from "../../vendor/preact-htm.js";
import { dayAndTime, duration, headCount, range, signed } from "../../format.js";
import { figureAt, leadOf } from "./series.js";

const NEARLY_FULL = 0.8; // of capacity
const SOON = 3600; // s

/** The figure at `time`, with its `share` of capacity, that in words, and the class that signals it. */
export function standing(place, time) {
  const figure = figureAt(place, time);
  const share = place.capacity && figure.count != null ? Math.round(figure.count) / place.capacity : null;
  return { ...figure, share, ...loadOf(share) };
}

export function loadOf(share) {
  const load = share > 1 ? "over capacity" : share >= NEARLY_FULL ? "nearly full" : "";
  return { load, signal: load.replace(" ", "-") };
}

/** The sign before a sum that leaves out a zone with no count. */
export const atLeast = ({ partial }) => (partial ? "≥" : "");

export function Count({ place, figure }) {
  return html`
    <p class=${`figure at-${figure.basis}`}>
      <strong>${atLeast(figure)}${headCount(figure.count)}</strong>
      ${place.capacity && html`<span class="quiet">of ${headCount(place.capacity)}</span>`}
      ${figure.load && html`<span class="aside load">${figure.load}</span>`}
    </p>
  `;
}

export function Gauge({ share }) {
  return html`<div class=${`gauge ${share == null ? "unset" : ""}`}>
    <div style=${{ width: `${100 * Math.min(share, 1)}%` }}></div>
  </div>`;
}

export function Basis({ figure: { basis, low, high } }) {
  return html`
    <p class="quiet spread">
      <span class=${`basis is-${basis}`}>${basis}</span>
      ${high - low >= 1 && html`<span title="80% band">${range(low, high)}</span>`}
    </p>
  `;
}

/** The forecast for an hour on, or as far as it goes, and its later peak. In a what-if, the widest gap. */
export function Outlook({ place, span, timezone }) {
  if (span.isPast) return null;
  const known = place.ahead.filter(({ count, horizon }) => count != null && horizon <= span.ahead);
  if (!known.length) return html`<p class="quiet spread">no forecast</p>`;
  if (place.changed) return html`<${Difference} place=${place} />`;
  const soon = known.findLast(({ horizon }) => horizon <= SOON) ?? known[0];
  const peak = peakOf(known.slice(known.indexOf(soon)));
  const line = (point, when) => html`
    <p class="quiet spread outlook">
      <span><b>${atLeast(point)}${headCount(point.count)}</b> ${when}</span>
      <span title="80% band">${range(point.low, point.high)}</span>
    </p>
  `;
  return [
    line(soon, `in ${duration(leadOf(soon, place.now.time))}`),
    peak && line(peak, `next peak at ${dayAndTime(peak.time, place.now.time, timezone)}`),
  ];
}

/** The highest of the points that the count has risen to by a person or more, if any. */
function peakOf(points) {
  let lowest = Infinity;
  const risen = points.filter(({ count }) => count - (lowest = Math.min(lowest, count)) >= 1);
  return risen.length > 0 && highest(risen, ({ count }) => count);
}

const highest = (items, size) => items.reduce((best, item) => (size(item) > size(best) ? item : best));

/** The point of a what-if that is furthest from the unchanged forecast, whose count is its `before`. */
export function widestGap({ ahead, changed }) {
  const pairs = changed.map((point, at) => ({ ...point, before: ahead[at].count }));
  return highest(pairs, ({ count, before }) => Math.abs(count - before));
}

function Difference({ place }) {
  const { count, before, ...point } = widestGap(place);
  const lead = duration(leadOf(point, place.now.time));
  return html`
    <p class="quiet spread outlook">
      <span><b>${headCount(before)}</b> → <b class="changed">${headCount(count)}</b> in ${lead}</span>
      <span>${signed(Math.round(count) - Math.round(before))}</span>
    </p>
  `;
}
