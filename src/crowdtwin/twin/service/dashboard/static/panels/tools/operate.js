// The real controls: the site's mode and the state of its doors. Each asks once before it tells the twin.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { nameOfDoor } from "../../feed/names.js";
import { capitalised, shortTime } from "../../format.js";
import { NameField } from "../alerts/notes.js";
import { act } from "../parts/actions.js";
import { Choice, Dialog, Search, Select, matches } from "../parts/controls.js";
import { PASSAGES, passageOf } from "../parts/passages.js";
import { measureInWords } from "./measures.js";
import { Routes } from "./routes.js";

const MODES = {
  normal: "Alerts and forecasts go by what is usual here.",
  event: "The twin does not learn this crowd as the usual one.",
  evacuation: "Forecasts send everyone out, and of the crowd's alerts only a crush is raised. It sounds no alarm.",
  closed: "Forecasts expect nobody to arrive.",
};
const SEARCH_FROM = 12; // doors

export function Operate({ site, state, selected }) {
  const [order, setOrder] = useState(null);
  const [typed, setTyped] = useState("");
  useEffect(() => setTyped(""), [selected]);

  const setMode = (mode) =>
    mode !== state.mode &&
    setOrder({ action: "mode", body: { mode }, fact: `${site.names.site} is in ${mode} mode`, effect: MODES[mode] });
  const setDoor = (door, passage) =>
    setOrder({
      action: "door",
      body: { door, state: passage },
      fact: `${nameOfDoor(door)} is ${PASSAGES[passage]}`,
      effect: "Every forecast and alert will go by it. It moves no door.",
    });
  const lift = (at) =>
    setOrder({ action: "lift-measures", body: { at }, fact: `the measures at ${nameOfDoor(at)} are lifted`, effect: "Forecasts leave them out." });
  const measureRow = (measure) => html`
    <li class="row restricted">
      <span>${nameOfDoor(measure.at)} ${measureInWords(measure)} until ${shortTime(measure.end, site.timezone)}</span>
      <button class="button" aria-label=${`Lift ${nameOfDoor(measure.at)}`} onClick=${() => lift(measure.at)}>Lift</button>
    </li>
  `;
  const test = () => act("test-alert", {}, "A test alert is on its way to every output.");

  return html`
    <p class="real-flag"><strong>Real.</strong> These change the live twin, for everyone.</p>
    <label class="quiet">Your name <${NameField} /></label>
    <h3>Mode</h3>
    <${Choice}
      label="Mode"
      options=${Object.keys(MODES).map((mode) => [mode, capitalised(mode)])}
      value=${state.mode}
      onChoose=${setMode}
    />
    ${state.measures?.length > 0 && html`<h3>Measures taken</h3><ul class="rows" aria-label="Measures">${state.measures.map(measureRow)}</ul>`}
    ${site.passages.length > 0 && html`<h3>Doors</h3>`}
    ${site.passages.length >= SEARCH_FROM && html`<${Search} label="Find a door" value=${typed} onType=${setTyped} />`}
    <ul class="rows" aria-label="Doors">
      ${site.passages
        .filter(({ id }) => matches(nameOfDoor(id), typed) || matches(id, typed))
        .map(
          ({ id }) =>
            html`<${Door} key=${id} id=${id} passage=${passageOf(state, id)} selected=${selected} onSet=${setDoor} />`,
        )}
    </ul>
    <${Routes} />
    <button class="button" onClick=${test}>Send a test alert</button>
    ${order && html`<${Confirmation} order=${order} onClose=${() => setOrder(null)} />`}
  `;
}

function Door({ id, passage, selected, onSet }) {
  const row = useRef();
  const chosen = selected.door === id;
  useEffect(() => void (chosen && row.current.querySelector("select").focus()), [selected]);
  const options = Object.entries(PASSAGES).map(([value, text]) => [value, capitalised(text)]);
  return html`
    <li ref=${row} class=${`row ${chosen ? "selected" : ""} ${passage === "open" ? "" : "restricted"}`}>
      <span>${nameOfDoor(id)}</span>
      <${Select}
        label=${`Real state of ${nameOfDoor(id)}`}
        options=${options}
        value=${passage}
        onChoose=${(next) => onSet(id, next)}
      />
    </li>
  `;
}

function Confirmation({ order: { action, body, fact, effect }, onClose }) {
  function confirm() {
    onClose();
    act(action, body, `The live twin now knows that ${fact}.`);
  }
  return html`
    <${Dialog} title="Change the live twin?" class="confirmation" onClose=${onClose}>
      <p class="real-flag"><strong>Real.</strong> This is not a what-if.</p>
      <p>You are reporting that <strong>${fact}</strong>. ${effect}</p>
      <div class="fields">
        <button class="button" onClick=${onClose}>Cancel</button>
        <button class="button urgent warning" onClick=${confirm}>Confirm</button>
      </div>
    <//>
  `;
}
