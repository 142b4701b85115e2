// The tools that sketch: those that add a shape, and the one that sets a picture's scale.

import { html, useEffect, useLayoutEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { Tick, numberIn } from "../fields.js";
import { add, change, drawnOn, newShape, rescale } from "../model/draft.js";
import { lengthOf, widened } from "../model/geometry.js";
import { TOOLS } from "../tools.js";
import { Handle, pathOf } from "./marks.js";
import { useSketching } from "./sketching.js";

const WALL = 0.2; // m thick
const UNITS = { metres: 1, feet: 0.3048 };

export function useDrawing(editor, viewport, snapAt) {
  const { draft, storey, tool } = editor;

  function onDone(geometry) {
    if (tool.shape) {
      editor.edit((old) => change(old, tool.shape, { geometry, storey }));
      return editor.choose("select");
    }
    const others = draft.storeys.filter((name) => name !== storey);
    const more = {
      door: { guessed: true },
      stairs: { to_storey: draft.storeys[draft.storeys.indexOf(storey) + 1] ?? others.at(-1) },
      coverage: { id: tool.source ?? "" },
    };
    const [kind, outline] = tool.name === "wall" ? ["obstacle", widened(geometry, WALL / 2)] : [tool.name, geometry];
    const shape = newShape(draft, kind, { geometry: outline, storey, ...more[kind] });
    editor.edit((old) => add(old, "shapes", shape));
    editor.selectNew(shape.key);
  }

  const isArea = TOOLS[tool.name]?.draws === "area";
  return useSketching({ isArea, subject: `${tool.name} ${storey}`, snapAt, viewport, onDone });
}

export function useScaling(editor, viewport, snapAt) {
  const { draft, storey, tool, backdrop } = editor;
  const [measured, setMeasured] = useState(null);
  const subject = `${tool.name} ${storey} ${backdrop?.image}`;
  useEffect(() => setMeasured(null), [subject]);
  const onPicture = (at, options) => snapAt(at, { ...options, geometries: [] });
  const sketching = useSketching({ isArea: false, subject, snapAt: onPicture, viewport, onDone: setMeasured });

  function apply(length, withShapes) {
    editor.edit((old) => rescale(old, backdrop, length / lengthOf(measured), withShapes));
    editor.choose(drawnOn(draft, storey).length ? "select" : "floor");
    viewport.fit();
    viewport.ref.current.focus();
  }

  if (!measured || !backdrop) return sketching;
  const hasShapes = drawnOn(draft, storey).length > 0;
  return {
    press: () => null,
    overlay: html`
      <path class="sketch" d=${pathOf(measured, viewport.toScreen)} />
      ${measured.coordinates.map((end) => html`<${Handle} at=${viewport.toScreen(end)} />`)}
    `,
    hint: html`<${LengthForm}
      hasShapes=${hasShapes}
      wasScaled=${backdrop.width != null}
      onApply=${apply}
      onCancel=${() => setMeasured(null)}
    />`,
  };
}

/** Shapes that were traced from the picture follow it; those that it is being matched to do not. */
function LengthForm({ hasShapes, wasScaled, onApply, onCancel }) {
  const [withShapes, setWithShapes] = useState(wasScaled);
  const input = useRef();
  useLayoutEffect(() => input.current.focus(), []);
  function submit(event) {
    event.preventDefault();
    const length = numberIn(input.current.value.trim()) * UNITS[event.target.elements.unit.value];
    input.current.setCustomValidity(length > 0 ? "" : "Type a length, such as 12.5.");
    if (input.current.reportValidity()) onApply(length, hasShapes && withShapes);
  }
  return html`
    <form onSubmit=${submit} novalidate>
      <label>Its real length <input ref=${input} type="text" inputmode="decimal" size="6" /></label>
      <select name="unit" aria-label="Unit">
        ${Object.keys(UNITS).map((unit) => html`<option value=${unit}>${unit}</option>`)}
      </select>
      ${hasShapes && html`<${Tick} label="Resize this storey's shapes too" value=${withShapes} onChange=${setWithShapes} />`}
      <button class="button primary">Set scale</button>
      <button type="button" class="button" onClick=${onCancel}>Cancel</button>
    </form>
  `;
}
