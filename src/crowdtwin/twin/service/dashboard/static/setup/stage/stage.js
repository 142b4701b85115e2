// The plan, with the tool that is in hand.

import { html, useEffect, useMemo } from "../../vendor/preact-htm.js";
import { FileButton } from "../fields.js";
import { drawnOn, storeyOf } from "../model/draft.js";
import { anchorOf, boundsAround, boundsOf, isWithin, placed, projected, tidy } from "../model/geometry.js";
import { snap } from "../model/snapping.js";
import { TOOLS } from "../tools.js";
import { useDrawing, useScaling } from "./drawing.js";
import { Backdrop, Grid, Notes, ScaleBar, Shapes, frameOf } from "./layers.js";
import { Still, useMatching } from "./matching.js";
import { SensorMarks, Tracks, placing } from "./placing.js";
import { Outline, useSelecting } from "./selecting.js";
import { Surface, useViewport } from "./surface.js";

const BLANK = [0, 0, 40, 25]; // m that an empty storey shows

export function Stage({ editor }) {
  const { draft, storey, part, aspects, backdrop } = editor;
  const shapes = useMemo(() => drawnOn(draft, storey), [draft.shapes, storey]);
  const backdrops = draft.backdrops.filter((one) => one.storey === storey);
  const frames = backdrops.map((one) => frameOf(one, aspects[one.image]));
  const viewport = useViewport(wholeOf(draft, shapes, frames), 1);
  useEffect(viewport.fit, [storey, backdrop?.image, editor.tool.name === "match"]);
  useEffect(() => {
    const place = part?.geometry ? anchorOf(part.geometry) : part?.place && [part.place.x, part.place.y];
    // A sensor's own origin may lie far from what it sees.
    if (place && (part.geometry || isWithin(place, wholeOf(draft, shapes, frames)))) viewport.reveal(place);
  }, [editor.sought]);

  function snapAt({ point, reach, alt }, options) {
    if (alt || !editor.isSnapping) return { point: tidy(point, 2), guides: [] };
    return snap(point, { geometries: shapes.map((shape) => shape.geometry), reach, ...options });
  }

  const uses = { draw: useDrawing, scale: useScaling, select: useSelecting, match: useMatching };
  const tools = Object.fromEntries(Object.entries(uses).map(([name, use]) => [name, use(editor, viewport, snapAt)]));
  const { name } = editor.tool;
  const tool = (name === "select" && placing(editor, viewport, tools.select)) || (tools[name] ?? tools.draw);
  const isBlank = !shapes.length && !backdrops.length && name === "select";
  return html`
    <div class=${`stage ${name === "match" ? "split" : ""}`}>
      ${name === "match" && html`<${Still} key=${part.key} editor=${editor} matching=${tools.match} />`}
      <div class="plan-pane" key="plan">
        <${Surface} viewport=${viewport} tool=${tool} label="Plan" look=${name === "select" ? "" : "crosshair"}>
          ${
            viewport.size &&
            html`
              <${Grid} viewport=${viewport} />
              ${backdrops.map((one) => html`<${Backdrop} key=${one.key} backdrop=${one} aspect=${aspects[one.image]} viewport=${viewport} />`)}
              <${Shapes} editor=${editor} viewport=${viewport} />
              ${part?.geometry && part.storey === storey && html`<${Outline} geometry=${part.geometry} viewport=${viewport} />`}
              <${Notes} editor=${editor} viewport=${viewport} />
              ${part?.format && storeyOf(draft, part) === storey && html`<${Tracks} heard=${editor.heard} toScreen=${trackPlacer(editor, viewport)} />`}
              <g class=${backdrop && backdrop.width == null ? "unscaled" : ""}
                >${tool.overlay}<${ScaleBar} viewport=${viewport}
              /></g>
              ${name === "select" && html`<${SensorMarks} editor=${editor} viewport=${viewport} />`}
            `
          }
        <//>
        ${isBlank && html`<${Welcome} editor=${editor} />`}
      </div>
      ${!isBlank && html`<div key="hint" class="hint floating" role="status">${tool.hint || TOOLS[name].hint}</div>`}
    </div>
  `;
}

/** The bounds of a storey; for an empty one those of the others, above which it will be drawn. */
function wholeOf(draft, shapes, frames) {
  const own = [...shapes.map((shape) => shape.geometry), ...frames];
  const geometries = own.length ? own : draft.shapes.flatMap((shape) => shape.geometry ?? []);
  const corners = geometries.map(boundsOf).flatMap((bounds) => [bounds.slice(0, 2), bounds.slice(2)]);
  return corners.length ? boundsAround(corners) : BLANK;
}

function trackPlacer({ part, fit }, { toScreen }) {
  const [width, height] = part.image ?? [1, 1];
  return (point) => {
    const onPlan = part.place
      ? placed(point, part.place)
      : fit?.to_floor && projected([point[0] * width, point[1] * height], fit.to_floor);
    return onPlan && toScreen(onPlan);
  };
}

const Welcome = ({ editor }) => html`
  <div class="welcome">
    <div class="floating">
      <h2>Start with a picture of this storey</h2>
      <p>A floor plan, an escape plan or a scan will do. You set its scale, and trace over it.</p>
      <div class="buttons">
        <${FileButton} label="Load a plan picture" look="button primary" onFile=${editor.loadPicture} />
        <button class="button" onClick=${() => editor.choose("floor")}>Draw without one</button>
      </div>
      <p class="quiet">Or drop it here. PNG, JPEG, WebP, GIF, BMP or TIFF; for a PDF, take a screenshot.</p>
    </div>
  </div>
`;
