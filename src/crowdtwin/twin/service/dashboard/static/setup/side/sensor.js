// A sensor's place on the plan, or a camera's ground points.

import { html } from "../../vendor/preact-htm.js";
import { Choice, NumberField, TextField, Tick } from "../fields.js";
import { VIDEO, drawnOn, freeName, isLocated, newSensor, rename, storeyOf } from "../model/draft.js";
import { anchorOf, boundsOf, isWithin, placed, tidy } from "../model/geometry.js";
import { FEWEST_POINTS } from "../model/live.js";
import { middleOfTracks, pinned, pivotOf } from "../stage/placing.js";
import { Finding, nameObjection, storeyOptions } from "./common.js";
import { Wiring, makeName } from "./counter.js";

const ADVISED_POINTS = 6;
const NEAR = 2; // m beyond the plan at which tracks are still in view

const miss = (length) => `${Math.max(length, 0.01).toFixed(2)} m`;
const unitOf = (format, opened) => (format === VIDEO ? "pixels" : opened.formats[format]);

export function sensorKind(sensor, opened) {
  const unit = unitOf(sensor.format, opened);
  if (sensor.place) return "Tracking sensor";
  return sensor.ground_points.length || (unit && unit !== "metres" && !Object.keys(sensor.doors).length)
    ? "Camera"
    : "Counter";
}

function middleOfFloor({ draft, storey }) {
  const floor = drawnOn(draft, storey).find((shape) => shape.kind === "floor");
  const [x, y] = floor ? tidy(anchorOf(floor.geometry), 1) : [0, 0];
  return { x, y, turn: 0, mirror: false };
}

/** The storey's name, unless a sensor that names none is there anyway. */
const namedStorey = ({ draft, storey }) => (storey === storeyOf(draft, {}) ? null : storey);

export function NewSensor({ editor }) {
  const { draft, opened } = editor;
  const formats = Object.keys(opened.formats).filter((format) => opened.formats[format] && format !== "generic");
  const name = (format) => `${opened.formats[format] === "metres" ? "Tracking sensor" : "Camera"}: ${makeName(format)}`;
  const options = [[VIDEO, "Camera: plain video"], ...formats.map((format) => [format, name(format)])];
  function create(format) {
    const isTracker = unitOf(format, opened) === "metres";
    const more = { storey: namedStorey(editor), place: isTracker ? middleOfFloor(editor) : null };
    editor.create("sensors", newSensor(freeName(isTracker ? "tracker" : "camera", draft.sensors), format, more));
    if (!isTracker) editor.choose("match");
  }
  options.sort((a, b) => a[1].localeCompare(b[1]));
  return html`<${Choice}
    label="Add a camera or tracking sensor"
    value=""
    options=${[["", "Choose…"], ...options]}
    onChange=${create}
  />`;
}

export function SensorPanel({ editor }) {
  const { draft, part, opened } = editor;
  const [unit, wiring] = [unitOf(part.format, opened), opened.wiring[part.id]];
  const taken = draft.sensors.map((sensor) => sensor.id);
  function moveTo(storey) {
    editor.set({ storey });
    editor.showStorey(storey);
    editor.select(part.key);
  }
  return html`
    <section>
      ${
        wiring
          ? html`<h3>${part.id}<span class="aside">${makeName(part.format)}</span></h3>`
          : html`<${TextField}
              label="Name"
              value=${part.id}
              objection=${nameObjection(taken)}
              onChange=${(id) => editor.edit((old) => rename(old, part.key, id))}
            />`
      }
      ${
        part.format === VIDEO && !wiring?.is_live_camera
          ? html`<p class="quiet">
              To watch it live, give its <code>url</code> in the site file. Addresses are not set here.
            </p>`
          : html`<${Wiring} editor=${editor} sensor=${part} />`
      }
      ${Object.entries(part.doors).map(([line, door]) => html`<p class="quiet">Its line ${line} counts the door ${door}.</p>`)}
      ${isLocated(part) && (draft.storeys.length > 1 || !draft.storeys.includes(storeyOf(draft, part))) && html`<${Choice} label="Storey" value=${storeyOf(draft, part)} options=${storeyOptions(draft)} onChange=${moveTo} />`}
    </section>
    ${unit && (unit === "metres" && !part.ground_points.length ? html`<${Place} editor=${editor} />` : html`<${GroundPoints} editor=${editor} />`)}
    ${isLocated(part) && html`<section><button class="button" onClick=${() => editor.choose("coverage", { source: part.id })}>Draw what it sees</button></section>`}
  `;
}

function Place({ editor }) {
  const { part, heard } = editor;
  const { place } = part;
  const set = (key) => (value) => editor.set({ place: { ...place, [key]: value } });
  const start = () => editor.set({ place: middleOfFloor(editor), storey: namedStorey(editor) });
  if (!place)
    return html`<section><button class="button" onClick=${start}>Place its tracks on the plan</button></section>`;
  const people = Object.keys(heard.tracks).length;
  const pivot = pivotOf(heard.trails);
  const swing = (key) => (value) => editor.set({ place: pinned({ ...place, [key]: value }, pivot, placed(pivot, place)) });
  const middle = middleOfTracks(heard.trails);
  const isAstray =
    middle && !drawnOn(editor.draft, editor.storey).some((shape) => isWithin(placed(middle, place), boundsOf(shape.geometry), NEAR));
  function fetchTracks() {
    const { x, y } = middleOfFloor(editor);
    editor.set({ place: pinned(place, middle, [x, y]) });
  }
  return html`
    <section>
      <h2>Place</h2>
      <p class="quiet">
        ${people ? `It sees ${people} now.` : "It sees nobody now."} Have someone walk a path that you know, and line it
        up. If their left turn shows as a right turn, mirror it.
      </p>
      ${
        isAstray &&
        html`<${Finding} severity="warning" cause="its tracks lie off the plan" />
          <button class="button primary" onClick=${fetchTracks}>Bring them onto the plan</button>`
      }
      <div class="side-by-side">
        <${NumberField} label="x, m" value=${place.x} onChange=${set("x")} />
        <${NumberField} label="y, m" value=${place.y} onChange=${set("y")} />
        <${NumberField} label="Turn, °" value=${place.turn} onChange=${swing("turn")} />
      </div>
      <${Tick} label="Mirror" value=${place.mirror} onChange=${swing("mirror")} />
    </section>
  `;
}

function GroundPoints({ editor }) {
  const { part, fit } = editor;
  const points = part.ground_points;
  const remove = (index) => editor.set({ ground_points: points.toSpliced(index, 1) });
  function match() {
    if (!points.length) editor.set({ storey: namedStorey(editor) });
    editor.choose("match");
  }
  const row = (_, index) => html`
    <li class=${fit?.suspects?.includes(index) ? "mistake" : ""}>
      Point ${index + 1}
      <span class="aside">${fit?.misses?.[index] != null && `off by ${miss(fit.misses[index])}`}</span>
      <button class="button bare" aria-label=${`Remove point ${index + 1}`} onClick=${() => remove(index)}>×</button>
    </li>
  `;
  return html`
    <section aria-label="Calibration">
      <h2>Calibration</h2>
      <div role="status"><${Verdict} count=${points.length} fit=${fit} /></div>
      ${
        points.length > 0 &&
        html`<ol class="points">
          ${points.map(row)}
        </ol>`
      }
      ${editor.tool.name !== "match" && html`<button class="button primary" onClick=${match}>Match points on a still</button>`}
    </section>
  `;
}

function Verdict({ count, fit }) {
  if (count < FEWEST_POINTS) {
    return html`<p class="quiet">
      Match ${ADVISED_POINTS} or more spots on the floor itself, spread out to the edges of where people walk.
    </p>`;
  }
  if (!fit) return html`<p class="quiet">Fitting…</p>`;
  if (fit.refusal)
    return html`<${Finding} severity="mistake" cause=${fit.refusal.replace("ground_points", "points")} />`;
  if (fit.error == null) {
    return html`<${Finding}
      severity="warning"
      cause="the error is unknown: four points always fit exactly, even wrong ones. Add two more"
    />`;
  }
  return html`
    ${fit.fault ? html`<${Finding} severity="warning" cause=${fit.fault.replace("ground point", "point")} />` : html`<p class="sign heard">Error ${miss(fit.error)}</p>`}
    <p class="quiet">
      Each point is measured against a fit of the others alone. Beyond the outermost points, expect more.
    </p>
  `;
}
