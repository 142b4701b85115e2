// Where a what-if is put together.

import { html, useState } from "../../vendor/preact-htm.js";
import { nameOfDoor } from "../../feed/names.js";
import { duration } from "../../format.js";
import { Select } from "../parts/controls.js";
import { Icon } from "../parts/icons.js";
import { PASSAGES } from "../parts/passages.js";
import { Comparison } from "./comparison.js";
import { lateInWords, surgeInWords } from "./edits.js";
import { EntryForm, MeasureForm, plannedInWords } from "./measures.js";

const MAX_ARRIVALS = 100_000; // that the service takes
const SPANS = { tracked: [60, 30, 120, 300], counted: [900, 300, 1800, 3600] }; // s that arrivals take; the usual first

export function WhatIf({ site, state, whatIf }) {
  const { edits, marks, result, error, change, toggleDoor } = whatIf;
  const toggle = (door) => toggleDoor(door, state.doors[door]);
  const unedited = site.passages.filter(({ id }) => !Object.hasOwn(edits.doors, id));
  const options = unedited.map(({ id }) => [id, `${state.doors[id] === "closed" ? "open " : ""}${nameOfDoor(id)}`]);
  /** `seconds` is how late an entry is, null for cancelled, and undefined for neither. */
  function changeEntry(id, seconds) {
    const late = Object.entries(edits.late).filter(([entry]) => entry !== id);
    const cancelled = edits.cancelled.filter((entry) => entry !== id);
    change({
      late: Object.fromEntries(seconds ? [...late, [id, seconds]] : late),
      cancelled: seconds === null ? [...cancelled, id] : cancelled,
    });
  }
  const chip = (text, onClick) =>
    html`<li>
      <button class="chip" aria-label=${`Undo: ${text}`} onClick=${onClick}>${text} <${Icon} name="close" /></button>
    </li>`;
  return html`
    <p class="quiet">
      A trial only: nothing here changes the site.${site.plan && !marks && " Click a door on the plan to close it."}
    </p>
    <div class="fields">
      <${Select}
        label="Close a door"
        options=${[["", "Close a door…"], ...options]}
        value=""
        onChoose=${toggle}
        disabled=${!options.length}
      />
      <button class="button" aria-pressed=${edits.evacuate} onClick=${() => change({ evacuate: !edits.evacuate })}>
        Try an evacuation
      </button>
    </div>
    <${Arrivals} site=${site} onAdd=${(surge) => change({ surges: [...edits.surges, surge] })} />
    <details class="more-edits">
      <summary>Measures and the schedule</summary>
      <${MeasureForm} site=${site} onAdd=${(measure) => change({ measures: [...edits.measures, measure] })} />
      <${EntryForm} site=${site} now=${state.time} onChange=${changeEntry} />
    </details>
    <ul class="chips" aria-label="Edits">
      ${edits.evacuate && chip("evacuation", () => change({ evacuate: false }))}
      ${Object.entries(edits.doors).map(([door, passage]) => chip(`${nameOfDoor(door)} ${PASSAGES[passage]}`, () => toggle(door)))}
      ${edits.surges.map((surge) => chip(surgeInWords(surge), () => change({ surges: edits.surges.filter((other) => other !== surge) })))}
      ${edits.measures.map((measure) => chip(plannedInWords(measure), () => change({ measures: edits.measures.filter((other) => other !== measure) })))}
      ${Object.entries(edits.late).map((late) => chip(lateInWords(late), () => changeEntry(late[0])))}
      ${edits.cancelled.map((entry) => chip(`${entry} cancelled`, () => changeEntry(entry)))}
    </ul>
    <div aria-live="polite">
      ${marks && !result && !error && html`<p class="working">Forecasting with and without the edits…</p>
        <button class="button" onClick=${whatIf.end}>Cancel</button>`}
      ${error && html`<p class="problem">${error.message}</p>`}
    </div>
    ${result && html`<${Comparison} site=${site} result=${result} evacuation=${edits.evacuate} />`}
    ${(result || error) && html`<button class="button" onClick=${() => change({})}>Run again from now</button>`}
  `;
}

function Arrivals({ site, onAdd }) {
  const doors = site.passages.filter((passage) => passage.is_door && !(site.plan && passage.from)).map(({ id }) => id);
  const spans = site.plan ? SPANS.tracked : SPANS.counted;
  const [surge, setSurge] = useState({ door: doors[0], people: "100", seconds: spans[0] });
  const set = (name) => (value) => setSurge((last) => ({ ...last, [name]: value }));

  function onSubmit(event) {
    event.preventDefault();
    onAdd({ door: surge.door, people: Number(surge.people), seconds: Number(surge.seconds) });
  }

  if (!doors.length) return null;
  const options = spans.toSorted((a, b) => a - b).map((span) => [span, `over ${duration(span)}`]);
  return html`
    <h3>More arrivals</h3>
    <form class="arrivals" aria-label="Arrivals" onSubmit=${onSubmit}>
      <input
        type="number"
        aria-label="More people"
        min="1"
        max=${MAX_ARRIVALS}
        required
        value=${surge.people}
        onInput=${({ target }) => set("people")(target.value)}
      />
      <${Select}
        label="By door"
        options=${doors.map((id) => [id, `by ${nameOfDoor(id)}`])}
        value=${surge.door}
        onChoose=${set("door")}
      />
      <${Select} label="Arriving over" options=${options} value=${surge.seconds} onChoose=${set("seconds")} />
      <button class="button" aria-label="Add arrivals">Add</button>
    </form>
  `;
}
