// Moving and turning what has a frame of its own: a sensor's tracks, or a picture.

import { html } from "../../vendor/preact-htm.js";
import { change, storeyOf } from "../model/draft.js";
import * as plane from "../model/geometry.js";
import { frameOf } from "./layers.js";
import { Handle, Label, pathOf, pathThrough } from "./marks.js";
import { stepOf } from "./sketching.js";
import { ARROWS } from "./surface.js";

const { bearing, minus, placed, plus, rounded, turned } = plane;

const ARM = 84; // px from the pivot to the handle that turns
const PADDING = 1; // m round the tracks
const FAR = 10; // m
const SQUARE_WITHIN = 2; // degrees of a right angle that snap to it
const TURN_KEYS = { "[": 1, "]": -1, "{": 15, "}": -15 };

const normal = (degrees) => rounded((((degrees % 360) + 540) % 360) - 180, 1);

const pointsOf = (trails) => [...trails.values()].flatMap((steps) => steps.map((step) => step.point));

/** In the sensor's own metres; null if it has none. */
export function middleOfTracks(trails) {
  const bounds = plane.boundsAround(pointsOf(trails));
  return trails.size ? plane.middle(bounds.slice(0, 2), bounds.slice(2)) : null;
}

/** What a sensor's tracks turn about: its own origin, unless that is far from them. */
export function pivotOf(trails) {
  const middle = middleOfTracks(trails);
  return middle && Math.hypot(...middle) > FAR ? plane.tidy(middle, 0) : [0, 0];
}

/** The place, moved so that the sensor's point `own` lies at `spot` on the plan. */
export function pinned(place, own, spot) {
  const [x, y] = plane.tidy(minus(spot, placed(own, { ...place, x: 0, y: 0 })));
  return own.some(Boolean) || spot[0] !== place.x || spot[1] !== place.y ? { ...place, x, y } : place;
}

/** Null unless a placed sensor or a picture is selected. */
export function placing(editor, viewport, otherwise) {
  const { part, list, heard, draft, storey } = editor;
  const place = list === "backdrops" ? part : part?.place;
  if (!place || storeyOf(draft, part) !== storey) return null;
  const ownPivot = list === "backdrops" ? [0, 0] : pivotOf(heard.trails);
  const pivot = placed(ownPivot, place);
  const frame = list === "backdrops" ? frameOf(part, editor.aspects[part.image]) : frameAround(heard.trails, place);
  const set = (changes, gesture) =>
    editor.edit(
      (old) => change(old, part.key, list === "backdrops" ? changes : { place: { ...place, ...changes } }),
      gesture,
    );
  const turnTo = (degrees, gesture) => {
    const { x, y, turn } = pinned({ ...place, turn: normal(degrees) }, ownPivot, pivot);
    set({ x, y, turn }, gesture);
  };
  const moveBy = (offset, gesture) =>
    set({ x: rounded(place.x + offset[0], 2), y: rounded(place.y + offset[1], 2) }, gesture);

  function press(pressed) {
    const gesture = Symbol();
    function turn({ point, alt }) {
      const degrees = bearing(minus(point, pivot));
      const square = 90 * Math.round(degrees / 90);
      turnTo(!alt && Math.abs(degrees - square) < SQUARE_WITHIN ? square : degrees, gesture);
    }
    if (pressed.handle?.turn) return { drag: turn };
    const isOnIt = pressed.handle?.part === part.key || plane.contains(frame, pressed.point);
    const drag = (at) => moveBy(minus(at.point, pressed.point), gesture);
    return { click: otherwise.press(pressed).click, ...(isOnIt && { drag }) };
  }

  function key(event) {
    if (ARROWS[event.key]) moveBy(stepOf(event), `keys ${part.key}`);
    else if (TURN_KEYS[event.key]) turnTo(place.turn + TURN_KEYS[event.key], `keys ${part.key}`);
    else return false;
    return true;
  }

  const [from, arm] = [viewport.toScreen(pivot), turned([ARM, 0], -place.turn)];
  return {
    press,
    key,
    overlay: html`
      <path class="frame" d=${pathOf(frame, viewport.toScreen)} />
      <path class="guide" d=${pathThrough([from, plus(from, arm)])} />
      <${Handle} at=${plus(from, arm)} handle=${{ turn: true }} look="turning" radius=${10}>
        <path d="M4.5 2A5 5 0 1 1 4-3m.5-3v3.5h-3.5" />
      <//>
    `,
    hint:
      list === "backdrops"
        ? "Drag the picture to move it, and the round handle to turn it."
        : "Drag the tracks until people walk through the doors. The round handle turns them.",
  };
}

function frameAround(trails, place) {
  const points = pointsOf(trails);
  const [left, bottom, right, top] = plane.boundsAround(points.length ? points : [[0, 0]]);
  const corners = plane.corners([left - PADDING, bottom - PADDING], [right + PADDING, top + PADDING]);
  return plane.polygon(corners.map((corner) => placed(corner, place)));
}

/** A sensor's recent tracks, through `toScreen`, which gives null for a point that has no place. */
export function Tracks({ heard, toScreen }) {
  const trails = [...heard.trails.values()].map((steps) => steps.map((step) => toScreen(step.point)).filter(Boolean));
  const people = Object.values(heard.tracks).map(toScreen).filter(Boolean);
  return html`
    <path class="trails" d=${trails.flatMap((points) => (points.length ? [pathThrough(points)] : [])).join("")} />
    ${people.map(([x, y]) => html`<circle class="person" cx=${x} cy=${y} r="5" />`)}
  `;
}

export const SensorMarks = ({ editor: { draft, storey, selected }, viewport }) =>
  draft.sensors
    .filter((sensor) => sensor.place && storeyOf(draft, sensor) === storey)
    .map(
      ({ key, id, place }) => html`
        <${Handle}
          at=${viewport.toScreen([place.x, place.y])}
          handle=${{ part: key }}
          look=${`sensor ${key === selected ? "chosen" : ""}`}
          radius=${8}
        >
          <path d="M-4 0H4M0-4V4" /><${Label} at=${[0, 22]}>${id}<//>
        <//>
      `,
    );
