// Drawing a line or an outline: by dragging, by clicking point after point, or with the arrow keys and Enter.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { corners, distance, line, middle, minus, plus, polygon, tidy, times } from "../model/geometry.js";
import { metres } from "../tools.js";
import { Handle, Label, SnapMark, pathThrough } from "./marks.js";
import { ARROWS } from "./surface.js";

const CORNERS_OF_AN_AREA = 3;

/** Metres that an arrow key moves something. */
export const stepOf = (event) => times(ARROWS[event.key], event.shiftKey ? 1 : 0.1);

const isUndo = ({ key, ctrlKey, metaKey }) =>
  ["Backspace", "Delete"].includes(key) || (key === "z" && (ctrlKey || metaKey));

/** A tool that calls `onDone(geometry)`. It starts afresh when `subject` changes. */
export function useSketching({ isArea, subject, snapAt, viewport, onDone }) {
  const [, redraw] = useState();
  // Pointer events can follow each other faster than the page is drawn, so they do not go by its state.
  const sketch = useRef({ points: [], cursor: null, dragged: null }).current;
  const set = (changes) => redraw({ ...Object.assign(sketch, changes) });
  const clear = () => set({ points: [], dragged: null });
  useEffect(() => set({ points: [], dragged: null, cursor: null }), [subject]);

  function finish(geometry = polygon(sketch.points)) {
    clear();
    onDone(geometry);
  }

  function addPoint(point, reach) {
    const { points } = sketch;
    const closes = [points[0], points.at(-1)].some((end) => end && distance(end, point) <= reach);
    if (closes) return points.length >= CORNERS_OF_AN_AREA && finish();
    if (!isArea && points.length) return finish(line([points[0], point]));
    set({ points: [...points, point] });
  }

  function press(pressed) {
    const snapped = (at) => snapAt(at, { anchors: sketch.points });
    const click = (at) => addPoint(snapped(at).point, at.reach);
    if (sketch.points.length) return { click };
    const start = snapAt(pressed).point;
    const endAt = (at) => snapAt(at, { anchors: isArea ? [] : [start] });
    function drop(at) {
      const end = endAt(at).point;
      const sides = minus(end, start).map(Math.abs);
      if ((isArea ? Math.min(...sides) : Math.max(...sides)) === 0) return clear();
      finish(isArea ? polygon(corners(start, end)) : line([start, end]));
    }
    return { click, drop, drag: (at) => set({ dragged: start, cursor: endAt(at) }), cancel: clear };
  }

  function key(event) {
    const { points, cursor } = sketch;
    if (ARROWS[event.key]) {
      const point = tidy(plus(cursor?.point ?? tidy(viewport.centre, 0), stepOf(event)));
      set({ cursor: { point, guides: [], byKeys: true } });
      viewport.reveal(point);
    } else if (event.key === "Enter" && cursor?.byKeys) addPoint(cursor.point, 0);
    else if (event.key === "Enter" && points.length >= CORNERS_OF_AN_AREA) finish();
    else if (isUndo(event) && points.length) set({ points: points.slice(0, -1) });
    else if (event.key === "Escape" && points.length) clear();
    else return false;
    return true;
  }

  const canFinish = sketch.points.length >= CORNERS_OF_AN_AREA;
  return {
    press,
    key,
    hover: (at) => set({ cursor: at && snapAt(at, { anchors: sketch.points }) }),
    overlay: html`<${Sketch} ...${sketch} isArea=${isArea} toScreen=${viewport.toScreen} />`,
    hint:
      sketch.points.length > 0 &&
      html`
        ${!isArea ? "Click the other end." : canFinish ? "Click more corners, or the first one to close it." : "Click the next corner."}
        ${canFinish && html`<button class="button primary" onClick=${() => finish()}>Finish</button>`}
        <button class="button" onClick=${clear}>Cancel</button>
      `,
  };
}

function Sketch({ points, cursor, dragged, isArea, toScreen }) {
  const isBox = dragged && isArea;
  const shown = isBox
    ? corners(dragged, cursor.point)
    : [...(dragged ? [dragged] : points), ...(cursor ? [cursor.point] : [])];
  const lengthOf = (from, to) =>
    html`<${Label} at=${plus(toScreen(middle(from, to)), [0, -12])}>${metres(distance(from, to))}<//>`;
  return html`
    ${shown.length > 1 && html`<path class=${`sketch ${isArea ? "area" : ""}`} d=${pathThrough(shown.map(toScreen), isBox)} />`}
    ${points.map((point) => html`<${Handle} at=${toScreen(point)} radius=${4} />`)}
    ${shown.length > 1 && lengthOf(shown.at(-2), shown.at(-1))} ${isBox && lengthOf(shown[1], shown[2])}
    <${SnapMark} snapped=${cursor} toScreen=${toScreen} />
  `;
}
