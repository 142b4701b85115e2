// The panel beside the plan: whatever is selected, or else a list of everything.

import { html } from "../../vendor/preact-htm.js";
import { FileButton, NumberField } from "../fields.js";
import { kindName } from "../tools.js";
import { Finding } from "./common.js";
import { Overview } from "./overview.js";
import { RulePanel } from "./rule.js";
import { SensorPanel, sensorKind } from "./sensor.js";
import { ShapePanel } from "./shape.js";

const PANELS = { shapes: ShapePanel, sensors: SensorPanel, backdrops: PicturePanel, rules: RulePanel };

export function Side({ editor }) {
  const { list, part, findings } = editor;
  if (!part) return html`<aside class="side" key="all" aria-label="Site"><${Overview} editor=${editor} /></aside>`;
  const title = part.kind ? kindName(part.kind) : part.format ? sensorKind(part, editor.opened) : part.watch ? "Alert rule" : "Plan picture";
  // A camera's panel gives the verdict on its ground points itself, and without delay.
  const isOwn = (finding) => finding.key === part.key && !finding.cause.startsWith("ground point");
  return html`
    <aside class="side" key=${part.key} aria-label="Selection">
      <section class="head">
        <h2>${title}</h2>
        <button class="button" onClick=${() => editor.open(null)}>Back</button>
        ${findings.filter(isOwn).map((one) => html`<${Finding} ...${one} />`)}
      </section>
      <${PANELS[list]} editor=${editor} />
      <section class="buttons">
        ${editor.canCopy && html`<button class="button" title="Ctrl+D" onClick=${editor.copy}>Duplicate</button>`}
        ${editor.isRemovable && html`<button class="button danger" onClick=${editor.remove}>${editor.corner ? "Delete this corner" : "Delete"}</button>`}
      </section>
    </aside>
  `;
}

function PicturePanel({ editor }) {
  const { part, set } = editor;
  return html`
    <section>
      ${editor.aspects[part.image] === null && html`<${Finding} severity="warning" cause=${`the file ${part.image} cannot be read`} />`}
      <div class="side-by-side">
        <${NumberField}
          label="Width, m"
          value=${part.width}
          placeholder="no scale"
          isPositive
          onChange=${(width) => set({ width })}
        />
        <${NumberField} label="Turn, °" value=${part.turn} onChange=${(turn) => set({ turn })} />
      </div>
      <div class="side-by-side">
        <${NumberField} label="Left, m" value=${part.x} onChange=${(x) => set({ x })} />
        <${NumberField} label="Bottom, m" value=${part.y} onChange=${(y) => set({ y })} />
      </div>
      <div class="buttons">
        <button class="button" onClick=${() => editor.choose("scale")}>Set its scale</button>
        <${FileButton} label="Replace it" onFile=${editor.loadPicture} />
      </div>
    </section>
  `;
}
