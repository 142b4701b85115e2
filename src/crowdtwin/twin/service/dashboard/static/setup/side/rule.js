// @ts-check
// One of the site's own alert rules. The file has seconds and a share; the fields have minutes and per cent.

import { html } from "../../vendor/preact-htm.js";
import { Choice, NumberField, TextField } from "../fields.js";
import { freeName, keyed, ofKind } from "../model/draft.js";
import { nameObjection } from "./common.js";

/**
 * @typedef {keyof typeof QUANTITIES} Quantity
 * @typedef {{ key: number, id: string, watch: Quantity, above?: number | null, zone?: string | null,
 *   door?: string | null, service?: string | null, direction?: string | null, ahead?: number | null,
 *   lasting?: number | null, hours?: string | null, severity?: string | null, instruction?: string | null }} Rule
 * @typedef {{ rules: Rule[], shapes: { kind: string, id: string }[] }} Draft
 * @typedef {{ draft: Draft, part: Rule, set: (changes: Partial<Rule>) => void }} Editor
 */

const MINUTE = 60; // s

/** `scale` is the file's value for 1 in the field, and `places` are the kinds of shape that it can watch. */
const QUANTITIES = {
  share: { name: "Share of capacity", unit: "%", scale: 0.01, usual: 0.8, places: ["zone"] },
  density: { name: "Density", unit: "people per m²", scale: 1, usual: 2, places: ["zone"] },
  wait: { name: "Waiting time", unit: "min", scale: MINUTE, usual: 10 * MINUTE, places: ["service", "zone"] },
  flow: { name: "Flow", unit: "people a minute", scale: 1, usual: 60, places: ["door", "zone"] },
  present_while_closed: { name: "Anyone present while closed", unit: "people", scale: 1, usual: 0, places: ["zone"] },
};
const NOWHERE = { zone: null, door: null, service: null };
const DIRECTIONS = [
  ["", "In and out together"],
  ["in", "In"],
  ["out", "Out"],
];
const SEVERITIES = [
  ["", "Warning"],
  ["critical", "Critical"],
];

/** @param {Draft} draft */
export const newRule = (draft) =>
  keyed({ id: freeName("rule", draft.rules), watch: "share", above: QUANTITIES.share.usual });

/** @param {Rule} rule */
export function ruleSummary({ watch, above }) {
  const { unit, scale } = QUANTITIES[watch];
  return watch === "present_while_closed" ? "while closed" : `over ${scaled(above ?? 0, 1 / scale)} ${unit}`;
}

/**
 * Without the noise of binary fractions.
 * @param {number | null | undefined} value
 * @param {number} factor
 */
const scaled = (value, factor) => (value == null ? null : Number((value * factor).toPrecision(10)));

/** @param {{ editor: Editor }} props */
export function RulePanel({ editor }) {
  const { draft, part: rule, set } = editor;
  const { unit, scale } = QUANTITIES[rule.watch];
  const others = draft.rules.filter(({ key }) => key !== rule.key).map(({ id }) => id);
  const quantities = Object.entries(QUANTITIES).map(([watch, { name }]) => [watch, name]);
  const watch = (/** @type {Quantity} */ next) =>
    set({ watch: next, above: QUANTITIES[next].usual || null, door: null, service: null, direction: null });
  const setText = (/** @type {keyof Rule} */ key) => (/** @type {string | null} */ text) =>
    set({ [key]: text || null });
  const setNumber = (/** @type {keyof Rule} */ key, /** @type {number} */ factor) => (/** @type {number} */ typed) =>
    set({ [key]: scaled(typed, factor) || null });
  return html`
    <section>
      <${TextField} label="Name" value=${rule.id} objection=${nameObjection(others)} onChange=${setText("id")} />
      <${Choice} label="Watch" value=${rule.watch} options=${quantities} onChange=${watch} />
      <${Place} editor=${editor} />
      ${rule.watch === "flow" && html`<${Choice} label="Direction" value=${rule.direction} options=${DIRECTIONS} onChange=${setText("direction")} />`}
      <${NumberField} label=${`Above, ${unit}`} value=${scaled(rule.above ?? 0, 1 / scale)} onChange=${setNumber("above", scale)} />
      <div class="side-by-side">
        <${NumberField} label="Lasting, min" placeholder="at once" value=${scaled(rule.lasting, 1 / MINUTE)} onChange=${setNumber("lasting", MINUTE)} />
        <${NumberField} label="Look ahead, min" placeholder="only now" value=${scaled(rule.ahead, 1 / MINUTE)} onChange=${setNumber("ahead", MINUTE)} />
      </div>
      <${TextField} label="Hours" placeholder="always, or Mo-Fr 07:00-19:00" maxlength="1000" value=${rule.hours ?? ""} onChange=${setText("hours")} />
      <${Choice} label="Severity" value=${rule.severity} options=${SEVERITIES} onChange=${setText("severity")} />
      <${TextField} label="What to do" placeholder="ends the alert's message" maxlength="300" value=${rule.instruction ?? ""} onChange=${setText("instruction")} />
    </section>
  `;
}

/** @param {{ editor: Editor }} props */
function Place({ editor: { draft, part: rule, set } }) {
  const [chosen = ""] = Object.entries(rule).flatMap(([kind, id]) => (kind in NOWHERE && id ? `${kind} ${id}` : []));
  const known = QUANTITIES[rule.watch].places.flatMap((kind) =>
    ofKind(draft, kind).map((/** @type {{ id: string }} */ { id }) => `${kind} ${id}`),
  );
  function choose(/** @type {string | null} */ option) {
    const [kind, ...words] = option?.split(" ") ?? [];
    set(kind ? { ...NOWHERE, [kind]: words.join(" ") } : NOWHERE);
  }
  const options = [["", "Everywhere, each by itself"], ...new Set([...known, chosen].filter(Boolean))];
  return html`<${Choice} label="Where" value=${chosen} options=${options} onChange=${choose} />`;
}
