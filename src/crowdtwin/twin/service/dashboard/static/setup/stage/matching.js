// Calibrating a camera: the same spots of the floor, clicked on a still and on the plan.

import { html, useEffect, useLayoutEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { request } from "../../feed/api.js";
import { FileButton, NumberField } from "../fields.js";
import { change, drawnOn, find, inStreamWidth } from "../model/draft.js";
import * as plane from "../model/geometry.js";
import { sentence } from "../tools.js";
import { Numbered, SnapMark, pathThrough } from "./marks.js";
import { Surface, useViewport } from "./surface.js";

const { minus, plus, projected, tidy, times } = plane;

const [IN_IMAGE, ON_PLAN] = [0, 2]; // where a side's two numbers start in [u, v, x, y]
const PIECES = 12; // of an edge, some of which may lie behind the camera
const MOST_EDGES = 1500;
const USUAL_SIZE = [1280, 720];

/** The tool for the plan, and in `image` the one for the still. Either side may be clicked first. */
export function useMatching(editor, viewport, snapAt) {
  const { part, fit } = editor;
  const [half, setHalf] = useState(null); // `{ side, point }` that awaits its partner
  const [cursor, setCursor] = useState(null);
  useEffect(() => setHalf(null), [part?.key, part?.stream_width, editor.tool.name]);
  const points = part?.ground_points ?? [];
  const setPoints = (make, gesture, more) =>
    editor.edit(
      (old) => change(old, part.key, { ground_points: make(find(old, part.key).part.ground_points), ...more }),
      gesture,
    );

  /** `width` is that of the stream in whose pixels `pointOf` gives a spot of the still. */
  function toolFor(side, pointOf, width) {
    function click(at) {
      if (!half || half.side === side) return setHalf({ side, point: pointOf(at), width });
      const row = side === IN_IMAGE ? [...pointOf(at), ...half.point] : [...half.point, ...pointOf(at)];
      setPoints((old) => [...old, row], null, { stream_width: width ?? half.width });
      setHalf(null);
    }
    function press({ handle }) {
      const gesture = Symbol();
      const move = (at) => (old) => old.with(handle.point, old[handle.point].toSpliced(side, 2, ...pointOf(at)));
      return handle?.point == null ? { click } : { drag: (at) => setPoints(move(at), gesture) };
    }
    const key = (event) => event.key === "Escape" && half && (setHalf(null), true);
    return { press, key };
  }

  const marks = (side, toScreen) => html`
    ${points.map((row, index) => {
      const look = `ground ${fit?.suspects?.includes(index) ? "mistake" : ""}`;
      return html`<${Numbered}
        number=${index + 1}
        at=${toScreen(row.slice(side, side + 2))}
        handle=${{ point: index }}
        look=${look}
      />`;
    })}
    ${half?.side === side && html`<${Numbered} number=${points.length + 1} at=${toScreen(half.point)} look="chosen" />`}
  `;
  const misses =
    fit?.to_floor && points.map((row) => [row.slice(ON_PLAN), projected(row, fit.to_floor)]).filter((ends) => ends[1]);
  const other = half?.side === IN_IMAGE ? "plan" : "still";
  return {
    ...toolFor(ON_PLAN, (at) => snapAt(at).point),
    hover: (at) => setCursor(at && snapAt(at)),
    overlay: html`
      ${misses && html`<path class="misses" d=${misses.map((ends) => pathThrough(ends.map(viewport.toScreen))).join("")} />`}
      <${SnapMark} snapped=${cursor} toScreen=${viewport.toScreen} />${marks(ON_PLAN, viewport.toScreen)}
    `,
    hint: html`
      ${half ? `Now click the same spot on the ${other}.` : `Point ${points.length + 1}: click a spot of the floor on the still, such as the foot of a pillar.`}
      <button class="button" onClick=${() => editor.choose("select")}>Done</button>
    `,
    image: { toolAt: (pointOf, width) => toolFor(IN_IMAGE, pointOf, width), marks: (toScreen) => marks(IN_IMAGE, toScreen) },
  };
}

/** A loaded still stays in the browser. */
export function Still({ editor, matching }) {
  const { part, fit, opened } = editor;
  const [bitmap, setBitmap] = useState(null);
  const [widthBefore, setWidthBefore] = useState(null); // at which saved points were shown, until another was typed
  const [refusal, setRefusal] = useState(null);
  const size = bitmap ? [bitmap.width, bitmap.height] : (part.image ?? USUAL_SIZE);
  const viewport = useViewport([0, 0, ...size], -1);
  const isLive = opened.wiring[part.id]?.is_live_camera;

  // What the sensor calls the still's lower right corner: fractions, or the pixels of its own stream.
  const hasFractions = opened.formats[part.format] === "fractions";
  const width = part.stream_width ?? size[0];
  const extent = hasFractions ? (part.image ?? [1, 1]) : times(size, width / size[0]);
  const toOwn = ({ point }) =>
    tidy(
      point.map((value, axis) => (value * extent[axis]) / size[axis]),
      extent[0] > 1 ? 1 : 5,
    );
  const toScreen = (own) => viewport.toScreen(own.map((value, axis) => (value * size[axis]) / extent[axis]));

  // Points that were clicked here are in pixels of a known width. Saved ones are taken to be the stream's already.
  const isSaved = part.stream_width == null && part.ground_points.length > 0;
  function setWidth(typed) {
    const to = typed ?? size[0];
    setWidthBefore(isSaved ? width : null);
    editor.set(isSaved ? { stream_width: to } : inStreamWidth(part, width, to));
  }
  function rescaleSaved() {
    editor.set(inStreamWidth(part, widthBefore, width));
    setWidthBefore(null);
  }

  async function load(blob) {
    setRefusal(null);
    try {
      setBitmap(await createImageBitmap(await blob));
      viewport.fit();
    } catch (error) {
      setRefusal(error.status == null ? "the browser cannot read that file: use a JPEG or PNG" : error.message);
    }
  }
  const takeLive = () =>
    load(request("api/setup/still", { parameters: { camera: part.id } }).then((reply) => reply.blob()));
  useEffect(() => void (isLive && takeLive()), []);

  const [corner, far] = [[0, 0], size].map(viewport.toScreen);
  const box = { x: corner[0], y: corner[1], width: far[0] - corner[0], height: far[1] - corner[1] };
  const tool = matching.image.toolAt(toOwn, hasFractions ? null : width);
  const isOnStill = (at) => bitmap && plane.isWithin(at.point, [0, 0, ...size]);
  return html`
    <section class="still" aria-label="Camera still">
      <div class="bar">
        ${isLive && html`<button class="button" onClick=${takeLive}>Take a new still</button>`}
        <${FileButton} label="Load a still" look=${`button ${bitmap ? "" : "primary"}`} onFile=${load} />
        ${
          bitmap &&
          !hasFractions &&
          html`<${NumberField}
            label="Stream width, px"
            value=${width === size[0] ? null : width}
            placeholder=${String(size[0])}
            isPositive
            isWhole
            onChange=${setWidth}
          />`
        }
        ${widthBefore && html`<button class="button" onClick=${rescaleSaved}>Rescale the saved points too</button>`}
        ${refusal && html`<p role="alert" class="finding mistake">${sentence(refusal)}</p>`}
      </div>
      <${Surface}
        viewport=${viewport}
        tool=${{ ...tool, press: (at) => (at.handle || isOnStill(at)) && tool.press(at) }}
        label="Still"
        look="crosshair"
        under=${bitmap ? html`<${Bitmap} bitmap=${bitmap} box=${box} />` : html`<p class="welcome quiet">Load an uncropped picture from this camera. It stays in your browser.</p>`}
      >
        <clipPath id="still"><rect ...${box} /></clipPath>
        ${bitmap && fit?.to_image && html`<path class="projected" clip-path="url(#still)" d=${planInImage(editor, toScreen)} />`}
        ${bitmap && matching.image.marks(toScreen)}
      <//>
    </section>
  `;
}

function Bitmap({ bitmap, box }) {
  const canvas = useRef();
  useLayoutEffect(() => canvas.current.getContext("2d").drawImage(bitmap, 0, 0), [bitmap]);
  const transform = `translate(${box.x}px, ${box.y}px) scale(${box.width / bitmap.width})`;
  return html`<canvas ref=${canvas} width=${bitmap.width} height=${bitmap.height} style=${{ transform }} />`;
}

/** The plan's outlines as the camera would see them, if the fit is right. */
function planInImage({ draft, storey, fit }, toScreen) {
  const edges = drawnOn(draft, storey).flatMap((shape) => plane.edgesOf(shape.geometry));
  const paths = edges.slice(0, MOST_EDGES).map(({ from, to }) => {
    const along = Array.from({ length: PIECES + 1 }, (_, at) => plus(from, times(minus(to, from), at / PIECES)));
    const seen = along.map((point) => projected(point, fit.to_image)).filter(Boolean);
    return seen.length ? pathThrough([seen[0], seen.at(-1)].map(toScreen)) : "";
  });
  return paths.join("");
}
