// The layer with the flow of people: density times velocity, in people a second through a metre of width.

import { html } from "../vendor/preact-htm.js";
import { ArrowKey, drawArrows, latticeOf } from "./arrows.js";
import { Canvas } from "./canvas.js";

const FINEST = 2; // m
const UNITS = [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2]; // people/m/s that the key's arrow may stand for
const KEY_REM = 2.2;
const USUAL_SHARE = 0.85; // of the arrows, which are no longer than the key's
const OUTGROWN = 1.5; // times that unit, beyond which a larger one is taken
const ASIDE_PX = 5; // of each of two opposite arrows

const fields = new WeakMap(); // by people: their latest arrows, which the layer and its key both read
let unit = UNITS[3]; // kept while it will do, so that arrows do not jump in length

const styleOf = () => ({ ink: "flow", centred: true, unitRem: KEY_REM / unit });

export function Flow({ storey, view, scene }) {
  const arrows = flowOf(scene.crowd, storey, view);
  const draw = (context) => drawArrows(context, arrows, styleOf());
  return html`<${Canvas} name="flow" view=${view} draw=${draw} inputs=${[arrows]} label="Flow" />`;
}

export function FlowKey({ storey, view, scene }) {
  flowOf(scene.crowd, storey, view);
  return html`<${ArrowKey} style=${styleOf()} amount=${unit}>flow of ${unit} people/m/s<//>`;
}

function flowOf(people, storey, view) {
  if (!people) return [];
  if (fields.get(people)?.view === view) return fields.get(people).arrows;
  const { side, squares } = latticeOf(people, storey, view, FINEST);
  const arrows = squares.flatMap((square) => streams(people, square, side));
  const strengths = Float32Array.from(arrows, ({ east, north }) => Math.hypot(east, north)).sort();
  const strong = strengths[Math.floor(USUAL_SHARE * strengths.length)];
  if (strong > OUTGROWN * unit || strong < unit / OUTGROWN ** 2)
    unit = UNITS.find((one) => one >= strong) ?? UNITS.at(-1);
  return fields.set(people, { view, arrows }).get(people).arrows;
}

/** One arrow for each way along a square's main axis of walking: opposite streams would cancel in a mean. */
function streams({ vx, vy, presence, size }, { x, y, rows }, side) {
  const sum = (those, term) => those.reduce((total, row) => total + presence[row] * term(row), 0);
  const axis =
    Math.atan2(
      sum(rows, (r) => 2 * vx[r] * vy[r]),
      sum(rows, (r) => vx[r] ** 2 - vy[r] ** 2),
    ) / 2;
  const [east, north] = [Math.cos(axis), Math.sin(axis)];
  const ways = [1, -1].map((way) => [way, rows.filter((row) => way * (vx[row] * east + vy[row] * north) > 0)]);
  const aside = ways.every(([, those]) => those.length) ? ASIDE_PX : 0;
  return ways
    .filter(([, those]) => those.length)
    .map(([way, those]) => ({
      x: x + way * aside * north,
      y: y + way * aside * east,
      east: (size * sum(those, (row) => vx[row])) / side ** 2,
      north: (size * sum(those, (row) => vy[row])) / side ** 2,
    }));
}
