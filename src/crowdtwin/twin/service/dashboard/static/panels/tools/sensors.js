// Whether the twin's input and output can be trusted: each source, each counter's bias, and the links.

import { html } from "../../vendor/preact-htm.js";
import { nameOfDoor } from "../../feed/names.js";
import { capitalised, counted, duration, headCount, percent } from "../../format.js";
import { act } from "../parts/actions.js";
import { Table } from "../parts/controls.js";

const JUST_NOW = 2; // s
const OVERDUE = 10; // usual intervals, after which a source's rate is no longer its rate
const SLIGHT_BIAS = 0.005;

const isDown = (source) => source.silent || source.last_heard == null;
const faultySources = (state) => new Set(state.faults.map(({ source }) => source));

/** How many sensors and links need looking at. */
export function troubles(state, links = []) {
  const faulty = faultySources(state);
  const others = state.sources.filter((source) => isDown(source) && !faulty.has(source.id));
  const failing = links.filter(({ up }) => up === false);
  return state.faults.length + state.checks_off.length + others.length + failing.length;
}

export function Sensors({ state, load, links = [], mayOperate }) {
  const unlisted = state.source_count - state.sources.length;
  const faulty = faultySources(state);
  const failing = links.filter(({ up }) => up === false);
  const working = links.filter(({ up }) => up !== false);
  return html`
    <ul class="rows">
      ${failing.map((link) => html`<${Link} key=${link.name} link=${link} />`)}
      ${state.faults.map((fault) => html`<${Fault} fault=${fault} mayOperate=${mayOperate} />`)}
      ${state.checks_off.map(({ notice }) => html`<li class="problem">${notice}</li>`)}
    </ul>
    ${state.sources.length === 0 && html`<p class="nothing">No source has sent anything yet.</p>`}
    <ul class="rows" aria-label="Sources">
      ${state.sources.map((source) => html`<${Source} key=${source.id} source=${source} faulty=${faulty.has(source.id)} now=${state.time} />`)}
    </ul>
    ${unlisted > 0 && html`<p class="quiet">And ${counted(unlisted, "more source")}.</p>`}
    ${(load || working.length > 0) && html`<h3>Service</h3>`}
    <ul class="rows" aria-label="Service">
      ${working.map((link) => html`<${Link} key=${link.name} link=${link} />`)}
      ${load && html`<${Load} load=${load} />`}
    </ul>
    <${Biases} biases=${state.biases} />
  `;
}

function Fault({ fault: { cause, key, source }, mayOperate }) {
  const accept = () => act("accept-view", { source }, `The new view of ${source} is accepted.`);
  return html`
    <li class="problem">
      ${cause} ${mayOperate && key === `moved ${source}` && html`<button class="button" onClick=${accept}>Accept the new view</button>`}
    </li>
  `;
}

function Source({ source, faulty, now }) {
  const age = now - source.last_heard;
  let heard = age < JUST_NOW ? "just now" : `${duration(age)} ago`;
  if (source.quiet) heard = `quiet for ${duration(age)}`;
  if (source.silent) heard = `silent for ${duration(age)}`;
  if (source.last_heard == null) heard = "nothing usable yet";
  const flowing = source.interval && !source.silent && age < Math.max(OVERDUE * source.interval, JUST_NOW);
  return html`
    <li class=${isDown(source) || faulty ? "down" : source.quiet ? "untried" : "up"}>
      <p class="row">
        <span class="name">${source.id}</span>
        <span class="aside">${flowing && `${rate(source.interval)} · `}${heard}</span>
      </p>
      ${
        source.rejections.length > 0 &&
        html`
          <details>
            <summary>${source.rejected ? `${headCount(source.rejected)} rejected` : "Remarks"}</summary>
            <ul>
              ${source.rejections.map(({ place, cause }) => html`<li>${place}: ${cause}</li>`)}
            </ul>
          </details>
        `
      }
    </li>
  `;
}

const rate = (interval) =>
  interval < 1.5 ? `${Number((1 / interval).toPrecision(2))}/s` : `every ${duration(interval)}`;

function Link({ link: { name, up, problem, waiting, dropped } }) {
  const backlog = [waiting > 0 && `${headCount(waiting)} waiting`, dropped > 0 && `${headCount(dropped)} dropped`];
  return html`
    <li class=${up == null ? "untried" : up ? "up" : "down"}>
      <p class="row">
        <span class="name">${capitalised(name)}</span>
        <span class="aside"
          >${[...backlog, up == null ? "not tried yet" : up ? "working" : "down"].filter(Boolean).join(" · ")}</span
        >
      </p>
      ${problem && html`<p class="quiet">${problem}</p>`}
    </li>
  `;
}

function Load({ load: { notice, lag } }) {
  return html`
    <li class=${notice ? "down" : "up"}>
      <p class="row">
        <span class="name">Engine</span> <span class="aside">${notice ? `${duration(lag)} behind` : "keeping up"}</span>
      </p>
      ${notice && html`<p class="quiet">${notice}</p>`}
    </li>
  `;
}

/** A gain is true people for each person counted. */
function biasInWords(gain) {
  const error = 1 / gain - 1;
  if (Math.abs(error) < SLIGHT_BIAS) return "none";
  return `${percent(Math.abs(error))} too ${error < 0 ? "few" : "many"}`;
}

function Biases({ biases }) {
  const size = ([, { entered, left }]) => Math.max(Math.abs(entered - 1), Math.abs(left - 1));
  const doors = Object.entries(biases).sort((a, b) => size(b) - size(a));
  const biased = doors.filter((door) => size(door) >= SLIGHT_BIAS);
  const rows = biased.map(([door, { entered, left }]) => [nameOfDoor(door), biasInWords(entered), biasInWords(left)]);
  if (!doors.length) return null;
  return html`
    <h3>Learned bias</h3>
    ${rows.length > 0 && html`<${Table} label="Learned bias" columns=${["counter", "counts in", "counts out"]} rows=${rows} />`}
    ${rows.length < doors.length && html`<p class="quiet">None found in ${counted(doors.length - rows.length, "counter")}.</p>`}
  `;
}
