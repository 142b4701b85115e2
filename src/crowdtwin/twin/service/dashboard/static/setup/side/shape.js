// The settings of a shape, or of a zone or door without one.

import { html } from "../../vendor/preact-htm.js";
import { storeyName } from "../../format.js";
import { Choice, NumberField, TextField } from "../fields.js";
import { drawnOn, needsName, newShape, ofKind, rename } from "../model/draft.js";
import { isArea, ringsOf, spliced } from "../model/geometry.js";
import { guessSides } from "../model/sides.js";
import { nameObjection, storeyOptions } from "./common.js";
import { Counter } from "./counter.js";
import { sizeOf } from "./overview.js";

const SETTINGS = { floor: FloorSettings, zone: ZoneSettings, door: DoorSettings, coverage: CoverageSettings };

export function ShapePanel({ editor }) {
  const { draft, part, set } = editor;
  const savedName = editor.saved.shapes.find((shape) => shape.key === part.key)?.id;
  const taken = ofKind(draft, part.kind).map((shape) => shape.id);
  const barrier = !part.geometry && editor.barrier(part.kind);
  return html`
    <section>
      ${
        needsName(part.kind) &&
        html`
          <${TextField}
            label="Name"
            value=${part.id}
            takesFocus=${editor.awaitsName}
            objection=${nameObjection(taken)}
            onChange=${(id) => editor.edit((old) => rename(old, part.key, id))}
          />
          ${savedName && savedName !== part.id && html`<p class="quiet">Messages and outputs use the new name once you save.</p>`}
          <${TextField}
            label="Shown as"
            value=${part.display_name ?? ""}
            placeholder=${part.id}
            onChange=${(name) => set({ display_name: name || null })}
          />
          <p class="quiet">People read this in place of the name. Changing it changes nothing else.</p>
        `
      }
      ${SETTINGS[part.kind] && html`<${SETTINGS[part.kind]} editor=${editor} />`}
      ${part.to_storey && html`<${Choice} label="Leads to" value=${part.to_storey} options=${storeyOptions(draft)} onChange=${(to_storey) => set({ to_storey })} />`}
      ${
        part.geometry
          ? part.geometry.type !== "Point" &&
            html`<p class="quiet">${isArea(part.geometry) ? "Area" : "Length"}: ${sizeOf(part.geometry)}</p>`
          : html`<button
              class="button"
              disabled=${Boolean(barrier)}
              title=${barrier || ""}
              onClick=${() => editor.choose(part.kind, { shape: part.key })}
            >
              Draw it on the plan
            </button>`
      }
      ${editor.corner && html`<${Corner} key=${String(editor.corner)} editor=${editor} />`}
    </section>
    ${part.kind === "door" && html`<${Counter} editor=${editor} />`}
  `;
}

function Corner({ editor: { part, corner, set } }) {
  const point = ringsOf(part.geometry)[corner[0]][corner[1]];
  const move = (axis) => (value) => set({ geometry: spliced(part.geometry, corner, 1, point.with(axis, value)) });
  return html`<div class="side-by-side">
    ${["x", "y"].map((name, axis) => html`<${NumberField} label=${`Corner ${name}, m`} value=${point[axis]} onChange=${move(axis)} />`)}
  </div>`;
}

function FloorSettings({ editor: { draft, part, create, edit } }) {
  const makeZone = () => create("shapes", newShape(draft, "zone", { geometry: part.geometry, storey: part.storey }));
  const isHere = (shape) => shape.kind === "floor" && shape.storey === part.storey;
  const nameStorey = (name) =>
    edit((old) => ({
      ...old,
      shapes: old.shapes.map((shape) => (isHere(shape) ? { ...shape, display_name: name || null } : shape)),
    }));
  return html`
    <${TextField}
      label="Storey shown as"
      value=${draft.shapes.find((shape) => isHere(shape) && shape.display_name)?.display_name ?? ""}
      placeholder=${storeyName(part.storey)}
      onChange=${nameStorey}
    />
    <button class="button" onClick=${makeZone}>Make a zone of this floor</button>
  `;
}

function ZoneSettings({ editor: { draft, part, set } }) {
  const wholes = ofKind(draft, "zone").flatMap((zone) => (zone.geometry || zone === part ? [] : [zone.id]));
  return html`
    <${NumberField}
      label="Capacity"
      value=${part.capacity}
      placeholder="no limit"
      isPositive
      isWhole
      onChange=${(capacity) => set({ capacity })}
    />
    <p class="quiet">With a capacity, the twin warns when the zone is about to be full.</p>
    ${wholes.length > 0 && html`<${Choice} label="Part of" value=${part.within} options=${[["", "Nothing"], ...wholes]} onChange=${(within) => set({ within })} />`}
  `;
}

function DoorSettings({ editor: { draft, part, set } }) {
  const zones = ofKind(draft, "zone").map((zone) => zone.id);
  const choose = (sides) => set({ ...sides, guessed: false, lost: null });
  const drawn = part.geometry && !part.into && guessSides(part, drawnOn(draft, part.storey));
  return html`
    <div class="side-by-side">
      <${Choice}
        label="From"
        value=${part.from_zone}
        options=${[["", "Outside"], ...zones]}
        onChange=${(from_zone) => choose({ from_zone })}
      />
      <${Choice}
        label="Into"
        value=${part.into}
        options=${[["", "No zone"], ...zones]}
        onChange=${(into) => choose({ into })}
      />
    </div>
    ${drawn?.into && html`<button class="button" onClick=${() => choose(drawn)}>Into ${drawn.into}, as drawn</button>`}
    ${part.from_zone && part.into && html`<button class="button" onClick=${() => choose({ into: part.from_zone, from_zone: part.into })}>Swap the sides</button>`}
    <p class="quiet">
      ${part.into ? `People counted “in” enter ${part.into}.` : "Choose the zone that people counted “in” enter."}
    </p>
  `;
}

function CoverageSettings({ editor: { draft, part, heard, set } }) {
  const names = new Set([...draft.sensors.map((sensor) => sensor.id), ...Object.keys(heard.sensors)]);
  return html`
    <${TextField}
      label="Seen by"
      value=${part.id}
      placeholder="any sensor"
      list="sensors"
      onChange=${(id) => set({ id })}
    />
    <datalist id="sensors">${[...names].map((name) => html`<option value=${name} />`)}</datalist>
  `;
}
