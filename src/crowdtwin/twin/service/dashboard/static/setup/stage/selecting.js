// The select tool: picking a shape, and moving it or its corners.

import { html, useState } from "../../vendor/preact-htm.js";
import { change, drawnOn } from "../model/draft.js";
import * as plane from "../model/geometry.js";
import { shapesAt } from "../model/snapping.js";
import { Handle, SnapMark, pathOf } from "./marks.js";
import { stepOf } from "./sketching.js";
import { ARROWS } from "./surface.js";

const { distance, edgesOf, isArea, mapped, middle, minus, plus, ringsOf, spliced } = plane;

const MOST_HANDLES = 400; // in view; zooming in brings them back
const ROOM_FOR_A_CORNER = 44; // px of an edge

/** A rectangle stays one, unless `isFree`. */
function withCorner(geometry, corner, point, isFree) {
  if (isFree || !plane.isBox(geometry)) return spliced(geometry, corner, 1, point);
  const old = ringsOf(geometry)[0][corner[1]];
  return mapped(geometry, (vertex) => vertex.map((value, axis) => (value === old[axis] ? point[axis] : value)));
}

export const canLoseCorner = (geometry, [ring]) => ringsOf(geometry)[ring].length > (isArea(geometry) ? 3 : 2);

export function removeCorner({ edit, select, part, corner }) {
  edit((draft) => change(draft, part.key, { geometry: spliced(part.geometry, corner, 1) }));
  select(part.key);
}

export function useSelecting(editor, viewport, snapAt) {
  const { draft, storey, part, corner, select } = editor;
  const [snapped, setSnapped] = useState(null);
  const shape = part?.geometry && part.storey === storey ? part : null;
  const reshape = (geometry, gesture) => editor.edit((old) => change(old, shape.key, { geometry }), gesture);
  const others = () => drawnOn(draft, storey).flatMap((one) => (one === shape ? [] : [one.geometry]));
  const end = () => setSnapped(null);

  function dragCorner(grabbed, geometry) {
    const [gesture, geometries] = [Symbol(), others()];
    const ring = ringsOf(geometry)[grabbed[0]];
    const anchors = [ring.at(grabbed[1] - 1), ring[(grabbed[1] + 1) % ring.length]];
    function drag(at) {
      const to = snapAt(at, { geometries, anchors });
      setSnapped(to);
      reshape(withCorner(geometry, grabbed, to.point, at.shift), gesture);
    }
    function click() {
      if (geometry !== shape.geometry) reshape(geometry);
      select(shape.key, grabbed);
    }
    return { drag, click, drop: end, cancel: end };
  }

  /** The corner nearest to the grip is the one that snaps. */
  function dragShape(from) {
    const [gesture, geometries] = [Symbol(), others()];
    const lead = ringsOf(shape.geometry)
      .flat()
      .reduce((a, b) => (distance(b, from) < distance(a, from) ? b : a));
    function drag(at) {
      const to = snapAt({ ...at, point: plus(lead, minus(at.point, from)) }, { geometries, anchors: [lead] });
      setSnapped(to);
      reshape(
        mapped(shape.geometry, (point) => plus(point, minus(to.point, lead))),
        gesture,
      );
    }
    return { drag, drop: end, cancel: end };
  }

  function press({ point, reach, handle }) {
    if (handle?.corner) return dragCorner(handle.corner, shape.geometry);
    if (handle?.insert)
      return dragCorner(handle.insert, spliced(shape.geometry, handle.insert, 0, plane.tidy(handle.point)));
    if (handle?.part) return { click: () => editor.open(handle.part) };
    const under = shapesAt(point, drawnOn(draft, storey), reach);
    // Another click reaches the next shape down. Only what is selected moves, so panning spoils nothing.
    const next = under[(under.indexOf(shape) + 1) % under.length];
    const isOnAnother = under.indexOf(shape) > 0 && !isArea(under[0].geometry);
    return {
      click: () => select((isOnAnother ? under[0] : next)?.key),
      ...(under.includes(shape) && dragShape(point)),
    };
  }

  function key(event) {
    if (!shape) return false;
    if (ARROWS[event.key]) {
      const move = (point) => plane.tidy(plus(point, stepOf(event)));
      const vertex = corner && ringsOf(shape.geometry)[corner[0]][corner[1]];
      reshape(
        corner ? withCorner(shape.geometry, corner, move(vertex)) : mapped(shape.geometry, move),
        `keys ${shape.key}`,
      );
    } else if (event.key === ",") {
      const corners = ringsOf(shape.geometry).flatMap((ring, at) => ring.map((_, index) => [at, index]));
      select(shape.key, corners[corners.findIndex((one) => String(one) === String(corner)) + 1]);
    } else return false;
    return true;
  }

  return {
    press,
    key,
    overlay:
      shape &&
      html`<${Corners} geometry=${shape.geometry} corner=${corner} viewport=${viewport} /><${SnapMark}
          snapped=${snapped}
          toScreen=${viewport.toScreen}
        />`,
    hint: shape && "Drag the shape or a corner. Drag the middle of an edge to add a corner.",
  };
}

export const Outline = ({ geometry, viewport }) =>
  html`<path class="selection" d=${pathOf(geometry, viewport.toScreen)} />`;

function Corners({ geometry, corner, viewport: { toScreen, size, scale } }) {
  const isInView = ({ at }) => plane.isWithin(at, [0, 0, size.width, size.height]);
  const corners = ringsOf(geometry).flatMap((points, ring) =>
    points.map((point, index) => ({
      at: toScreen(point),
      handle: { corner: [ring, index] },
      look: String(corner) === String([ring, index]) ? "chosen" : "",
    })),
  );
  const middles = edgesOf(geometry)
    .filter(({ from, to }) => distance(from, to) * scale > ROOM_FOR_A_CORNER * (isArea(geometry) ? 1 : 3))
    .map(({ from, to, ring, index }) => ({ insert: [ring, index + 1], point: middle(from, to) }))
    .map((handle) => ({ at: toScreen(handle.point), handle, look: "faint", radius: 4 }));
  const shown = [...middles, ...corners].filter(isInView);
  return shown.length <= MOST_HANDLES && shown.map((handle) => html`<${Handle} ...${handle} />`);
}
