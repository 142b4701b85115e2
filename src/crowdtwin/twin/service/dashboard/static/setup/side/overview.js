// Everything that the site has, as lists.

import { html, useState } from "../../vendor/preact-htm.js";
import { counted, headCount, storeyName } from "../../format.js";
import { FileButton, TextField } from "../fields.js";
import * as drafts from "../model/draft.js";
import { areaOf, isArea, lengthOf } from "../model/geometry.js";
import { kindName, metres, squareMetres, titleOf } from "../tools.js";
import { nameObjection } from "./common.js";
import { newRule, ruleSummary } from "./rule.js";
import { NewSensor, sensorKind } from "./sensor.js";

const OPEN_UP_TO = 12; // rows of a group that are shown unasked
const MOST_ROWS = 2000;
const FIRST_KINDS = ["zone", "door", "floor", "obstacle"];

export const sizeOf = (geometry) => (isArea(geometry) ? squareMetres(areaOf(geometry)) : metres(lengthOf(geometry)));

export function Overview({ editor }) {
  const { draft, storey, findings, heard } = editor;
  const drawn = drafts.drawnOn(draft, storey);
  const kinds = [...new Set([...FIRST_KINDS, ...drawn.map((shape) => shape.kind)])];
  const detail = (shape) => {
    if (shape.kind === "door" && heard.doors[shape.id]) return html`<span class="heard">heard</span>`;
    return shape.capacity
      ? `for ${headCount(shape.capacity)}`
      : shape.geometry
        ? sizeOf(shape.geometry)
        : kindName(shape.kind);
  };
  const sensorDetail = (sensor) =>
    heard.sensors[sensor.id]?.ago != null ? html`<span class="heard">heard</span>` : sensorKind(sensor, editor.opened);
  const list = (kind) => editor.create("shapes", drafts.newShape(draft, kind));
  return html`
    ${
      findings.length > 0 &&
      html`<section>
        <h2>To look at</h2>
        ${findings.map((one) => html`<${FindingLink} editor=${editor} finding=${one} />`)}
      </section>`
    }
    <section>
      <h2>${storeyName(storey)}</h2>
      ${kinds.map((kind) => html`<${Group} key=${kind} editor=${editor} noun=${kindName(kind).toLowerCase()} parts=${drawn.filter((shape) => shape.kind === kind)} detail=${detail} />`)}
      <${StoreySettings} key=${storey} editor=${editor} isEmpty=${!drawn.length} />
    </section>
    <section>
      <h2>Sensors</h2>
      <${Group} editor=${editor} noun="sensor" parts=${draft.sensors} detail=${sensorDetail} />
      <p class="quiet">For a counter, select its door.</p>
      <${NewSensor} editor=${editor} />
    </section>
    <section>
      <h2>Alert rules</h2>
      <${Group} editor=${editor} noun="rule" parts=${draft.rules} detail=${ruleSummary} />
      <div class="buttons">
        <button class="button" onClick=${() => editor.create("rules", newRule(draft))}>Add a rule</button>
      </div>
    </section>
    <section>
      <h2>Not on the plan</h2>
      <${Group}
        editor=${editor}
        noun="item"
        parts=${draft.shapes.filter((shape) => !shape.geometry)}
        detail=${detail}
      />
      <p class="quiet">Counters need no drawing.</p>
      <div class="buttons">
        <button class="button" onClick=${() => list("zone")}>Add a zone</button>
        <button class="button" onClick=${() => list("door")}>Add a door</button>
      </div>
    </section>
  `;
}

function FindingLink({ editor, finding: { key, severity, cause, place } }) {
  const { part } = drafts.find(editor.draft, key);
  const content = html`<strong>${part ? titleOf(part) : place}:</strong> ${cause}`;
  const look = `finding ${severity}`;
  return part
    ? html`<button class=${look} onClick=${() => editor.open(key)}>${content}</button>`
    : html`<p class=${look}>${content}</p>`;
}

function Group({ editor, noun, parts, detail }) {
  const row = (part, index) => html`
    <li key=${part.key}>
      <button class=${editor.faults.get(part.key)} onClick=${() => editor.open(part.key)}>
        <i
          class=${`swatch is-${part.kind ?? (part.watch ? "rule" : "sensor")}`}
        />${part.id ? (part.kind === "coverage" ? `Seen by ${part.id}` : part.id) : `${kindName(part.kind)} ${index + 1}`}
        <span class="aside">${detail(part)}</span>
      </button>
    </li>
  `;
  if (parts.length <= OPEN_UP_TO)
    return (
      parts.length > 0 &&
      html`<ul class="parts">
        ${parts.map(row)}
      </ul>`
    );
  return html`<${Folded}
    summary=${counted(parts.length, noun)}
    rows=${() => parts.slice(0, MOST_ROWS).map(row)}
  />`;
}

function Folded({ summary, rows }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <details onToggle=${(event) => setOpen(event.target.open)}>
      <summary>${summary}</summary>
      ${
        isOpen &&
        html`<ul class="parts">
          ${rows()}
        </ul>`
      }
    </details>
  `;
}

function StoreySettings({ editor, isEmpty }) {
  const { draft, storey, backdrop, edit } = editor;
  const model = draft.storeys[Math.abs(draft.storeys.indexOf(storey) - 1)];
  const structure = drafts.drawnOn(draft, model).filter((shape) => ["floor", "obstacle"].includes(shape.kind));
  function copyStructure() {
    const copies = structure.map(({ kind, geometry }) => drafts.newShape(draft, kind, { geometry, storey }));
    edit((old) => ({ ...old, shapes: [...old.shapes, ...copies] }));
  }
  function rename(name) {
    edit((old) => drafts.renameStorey(old, storey, name));
    editor.showStorey(name);
  }
  return html`
    <${TextField} label="Storey name" value=${storey} onChange=${rename} objection=${nameObjection(draft.storeys)} />
    <div class="buttons">
      ${
        backdrop
          ? html`<button class="button" onClick=${() => editor.open(backdrop.key)}>Adjust the picture</button>`
          : !isEmpty && html`<${FileButton} label="Add a picture" onFile=${editor.loadPicture} />`
      }
      ${isEmpty && structure.length > 0 && html`<button class="button" onClick=${copyStructure}>Copy the floor of ${storeyName(model)}</button>`}
      ${draft.storeys.length > 1 && html`<button class="button danger" onClick=${() => edit((old) => drafts.removeStorey(old, storey))}>Delete this storey</button>`}
    </div>
  `;
}
