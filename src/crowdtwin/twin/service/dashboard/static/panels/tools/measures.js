// @ts-check
// The forms that add a timed measure, or a late or cancelled schedule entry, to a what-if.

import { html, useState } from "../../vendor/preact-htm.js";
import { nameOfDoor } from "../../feed/names.js";
import { duration, epochSeconds, percent, shortTime } from "../../format.js";
import { usePolled } from "../../hooks.js";
import { Select } from "../parts/controls.js";

/**
 * @typedef {"hold" | "meter" | "open" | "one_way" | "desks" | "divert"} Kind
 * @typedef {{ kind: Kind, at: string, direction?: string, per_minute?: number, desks?: number, share?: number,
 *   to?: string }} Intervention
 * @typedef {Intervention & { after: number, seconds: number }} PlannedMeasure
 * @typedef {{ id: string, is_door: boolean, from?: string }} Passage
 * @typedef {{ passages: Passage[], services: string[], timezone: string }} Site
 * @typedef {{ id: string, start: string, end: string, kind: string, title: string, door?: string }} Entry
 * @typedef {Event & { currentTarget: HTMLInputElement }} TypingEvent
 */

const KINDS = {
  meter: "Meter",
  hold: "Hold",
  open: "Open",
  one_way: "Make one-way",
  desks: "Staff desks",
  divert: "Divert arrivals",
};
/** @type {Partial<Record<Kind, string>>} */
const AMOUNTS = { meter: "People a minute", desks: "Desks in all", divert: "Per cent diverted" };
/** @type {Partial<Record<Kind, number>>} */
const MAX_AMOUNTS = { meter: 100_000, desks: 100, divert: 100 }; // that the service takes
/** @type {Partial<Record<Kind, string[]>>} */
const DIRECTIONS = { meter: ["in", "out", "both"], hold: ["in", "out", "both"], one_way: ["in", "out"] };
const BLANK = { kind: "meter", at: "", direction: "in", amount: "20", to: "", after: 0, seconds: 300 };
const STARTS = [0, 60, 120, 300, 600, 1800]; // s
const LENGTHS = [120, 300, 600, 900, 1800, 3600, 7200];
const DELAYS = [60, 120, 300, 600, 1800];
const SCHEDULE_EVERY = 60;
const MAX_ENTRIES = 50;

/** What is done, without the place. @param {Intervention} measure */
export function measureInWords({ kind, direction = "in", per_minute, desks, share, to }) {
  const way = direction === "in" ? "" : ` (${direction})`;
  return {
    hold: `held${way}`,
    meter: `${per_minute} a minute${way}`,
    open: "open",
    one_way: `${direction} only`,
    desks: `${desks} staffed`,
    divert: `${percent(share)} ${to ? `sent to ${nameOfDoor(to)}` : "turned away"}`,
  }[kind];
}

/** @param {PlannedMeasure} measure */
export const plannedInWords = (measure) =>
  `${nameOfDoor(measure.at)} ${measureInWords(measure)}${measure.after >= 1 ? ` in ${duration(measure.after)}` : ""} for ${duration(measure.seconds)}`;

/** @param {Site} site @param {string} kind */
function placesFor({ passages, services = [] }, kind) {
  if (kind === "desks") return services;
  return passages.filter((one) => kind !== "divert" || (one.is_door && !one.from)).map(({ id }) => id);
}

/** @param {{ site: Site, onAdd: (measure: PlannedMeasure) => void }} props */
export function MeasureForm({ site, onAdd }) {
  const [form, setForm] = useState(BLANK);
  const set = (/** @type {string} */ name) => (/** @type {string} */ value) => setForm({ ...form, [name]: value });
  const kind = /** @type {Kind} */ (form.kind);
  const places = placesFor(site, kind);
  const at = places.includes(form.at) ? form.at : places[0];
  const directions = DIRECTIONS[kind] ?? [];
  const direction = directions.includes(form.direction) ? form.direction : "in";
  const others = places.filter((place) => place !== at);
  const to = others.includes(form.to) ? form.to : "";

  function onSubmit(/** @type {Event} */ event) {
    event.preventDefault();
    const amount = Number(form.amount);
    onAdd({
      kind,
      at,
      direction,
      ...(kind === "meter" && { per_minute: amount }),
      ...(kind === "desks" && { desks: amount }),
      ...(kind === "divert" && { share: amount / 100, to: to || undefined }),
      after: Number(form.after),
      seconds: Number(form.seconds),
    });
  }

  if (!site.passages.length) return null;
  const select = (/** @type {string} */ label, /** @type {string} */ name, /** @type {unknown[][]} */ options) =>
    html`<${Select} label=${label} options=${options} value=${{ ...form, at, direction, to }[name]} onChoose=${set(name)} />`;
  const kinds = Object.entries(KINDS).filter(([one]) => placesFor(site, one).length);
  const headings = directions.map((way) => [way, way === "both" ? "both ways" : `going ${way}`]);
  const named = places.map((place) => [place, nameOfDoor(place)]);
  const targets = [["", "turned away"], ...others.map((door) => [door, `to ${nameOfDoor(door)}`])];
  const starts = STARTS.map((seconds) => [seconds, seconds ? `in ${duration(seconds)}` : "from now"]);
  const lengths = LENGTHS.map((seconds) => [seconds, `for ${duration(seconds)}`]);
  const onInput = (/** @type {TypingEvent} */ { currentTarget }) => set("amount")(currentTarget.value);
  return html`
    <h3>A measure</h3>
    <form class="arrivals" aria-label="Measure" onSubmit=${onSubmit}>
      ${select("Kind of measure", "kind", kinds)} ${select("Place of the measure", "at", named)}
      ${AMOUNTS[kind] && html`<label class="amount"><input type="number" min="0" max=${MAX_AMOUNTS[kind]} required value=${form.amount} onInput=${onInput} /> ${AMOUNTS[kind]}</label>`}
      ${directions.length > 0 && select("Direction", "direction", headings)}
      ${kind === "divert" && select("Diverted to", "to", targets)}
      ${select("Starting", "after", starts)} ${select("Lasting", "seconds", lengths)}
      <button class="button" aria-label="Add the measure">Add</button>
    </form>
  `;
}

/**
 * `onChange` gets an entry's id, and the seconds by which it is late or null for cancelled.
 * @param {{ site: Site, now: number, onChange: (entry: string, late: number | null) => void }} props
 */
export function EntryForm({ site, now, onChange }) {
  /** @type {Entry[]} */
  const schedule = /** @type {any} */ (usePolled("api/schedule", SCHEDULE_EVERY)).value ?? [];
  const [chosen, setChosen] = useState("");
  const [late, setLate] = useState("");
  const coming = schedule.filter(({ end }) => epochSeconds(end) > now).slice(0, MAX_ENTRIES);
  if (!coming.length) return null;
  const { id } = coming.find((entry) => entry.id === chosen) ?? coming[0];
  const entries = coming.map((entry) => [
    entry.id,
    `${shortTime(epochSeconds(entry.start), site.timezone)} ${entry.title || nameOfDoor(entry.door ?? "") || entry.kind}`,
  ]);
  const changes = [["", "cancelled"], ...DELAYS.map((seconds) => [seconds, `${duration(seconds)} late`])];

  function onSubmit(/** @type {Event} */ event) {
    event.preventDefault();
    onChange(id, late ? Number(late) : null);
  }

  return html`
    <h3>The schedule</h3>
    <form class="arrivals" aria-label="Schedule" onSubmit=${onSubmit}>
      <${Select} label="Schedule entry" options=${entries} value=${id} onChoose=${setChosen} />
      <${Select} label="Change of the entry" options=${changes} value=${late} onChoose=${setLate} />
      <button class="button" aria-label="Add the change">Add</button>
    </form>
  `;
}
