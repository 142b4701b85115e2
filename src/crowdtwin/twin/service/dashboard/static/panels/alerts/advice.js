// @ts-check
// An alert's advice: its options, each to preview or to mark as taken, and how the one that was taken goes.

import { html } from "../../vendor/preact-htm.js";
import { act } from "../parts/actions.js";

/**
 * @typedef {import("../tools/measures.js").Intervention & { start: number, end: number }} Measure
 * @typedef {{ id: string, text: string, measures: Measure[] }} Option
 * @typedef {{ option: Option, text: string, lift_at: number | null, may_lift: boolean }} Taken
 * @typedef {{ id: string, advice: { message: string, options: Option[], taken: Taken | null } | null }} Alert
 * @typedef {(measures: import("../tools/measures.js").PlannedMeasure[]) => void} Preview
 */

/** @param {{ alert: Alert, now: number, mayOperate: boolean, onPreview?: Preview }} props */
export function Advice({ alert, now, mayOperate, onPreview }) {
  if (!alert.advice) return null;
  const { message, options, taken } = alert.advice;
  const preview = (/** @type {Option} */ { measures }) =>
    onPreview?.(
      measures
        .filter(({ end }) => end > now)
        .map(({ start, end, ...what }) => ({
          ...what,
          after: Math.max(start - now, 0),
          seconds: end - Math.max(start, now),
        })),
    );
  const take = (/** @type {Option} */ { id }) =>
    act("take-advice", { alert: alert.id, option: id }, "Marked as taken: forecasts now include it.");
  const item = (/** @type {Option} */ option) => html`
    <li key=${option.id}>
      <p>${option.text}</p>
      <div class="fields">
        ${onPreview && html`<button class="button" onClick=${() => preview(option)}>Preview</button>`}
        ${mayOperate && html`<button class="button" onClick=${() => take(option)}>Mark as taken</button>`}
      </div>
    </li>
  `;
  return html`
    <div class="advice" role="group" aria-label="Advice">
      ${taken && html`<${FollowUp} taken=${taken} mayOperate=${mayOperate} />`}
      ${message && html`<p>${message}</p>`}
      ${options.length > 0 && html`<ol>${options.map(item)}</ol>`}
    </div>
  `;
}

/** @param {{ taken: Taken, mayOperate: boolean }} props */
function FollowUp({ taken, mayOperate }) {
  async function lift() {
    for (const at of new Set(taken.option.measures.map((measure) => measure.at))) {
      await act("lift-measures", { at }, "Marked as lifted.");
    }
  }
  const look = taken.may_lift ? "button urgent" : "button";
  return html`
    <p class="quiet">Taken: ${taken.option.text}</p>
    <p><strong>${taken.text}</strong></p>
    ${mayOperate && taken.lift_at != null && html`<button class=${look} onClick=${lift}>Mark as lifted</button>`}
  `;
}
