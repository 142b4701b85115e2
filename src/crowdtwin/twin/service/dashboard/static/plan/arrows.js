// Arrows on a lattice that grows coarser as the plan is zoomed out, and their key.

import { html } from "../vendor/preact-htm.js";
import { colour } from "../theme.js";
import { rem } from "./canvas.js";

const APART_REM = 1.9; // at least
const LONGEST_REM = 3.6;
const SHORTEST_PX = 3;

/**
 * Sorts the points that are on the screen into squares, of `finest` metres times a power of two.
 * Gives their `side`, and `{ x, y, rows }` for each that holds any, with its middle in pixels.
 */
export function latticeOf(points, storey, view, finest) {
  const side = finest * 2 ** Math.max(Math.ceil(Math.log2((APART_REM * rem()) / view.scale / finest)), 0);
  const [squares, origin] = [new Map(), [Math.floor(view.planX(0) / side), Math.floor(view.planY(0) / side)]];
  for (let row = 0; row < points.count; row++) {
    const [column, line] = [Math.floor(points.x[row] / side), Math.floor(points.y[row] / side)];
    const [x, y] = [view.x((column + 0.5) * side), view.y((line + 0.5) * side)];
    if (points.storey[row] !== storey.index || !view.shows(x, y, side * view.scale)) continue;
    const key = (column - origin[0]) * 4096 + (line - origin[1]);
    if (!squares.has(key)) squares.set(key, { x, y, rows: [] });
    squares.get(key).rows.push(row);
  }
  return { side, squares: [...squares.values()] };
}

/**
 * Draws `arrows` of `{ x, y, east, north }`, from a pixel and in a quantity of which one is `unitRem` long.
 * An `open` arrow is thinner and has no filled head. A `centred` one has its middle at the pixel.
 */
export function drawArrows(context, arrows, { ink, open, centred, unitRem }) {
  const [size, shafts, heads] = [rem(), new Path2D(), new Path2D()];
  for (const { x, y, east, north } of arrows) {
    const strength = Math.hypot(east, north);
    const length = Math.min(strength * unitRem, LONGEST_REM) * size;
    if (length < SHORTEST_PX) continue;
    const [right, down, head] = [east / strength, -north / strength, Math.min(0.45 * length, 0.5 * size)];
    const start = centred ? -length / 2 : 0;
    const point = (along, aside = 0) => [
      x + (start + along) * right - aside * down,
      y + (start + along) * down + aside * right,
    ];
    shafts.moveTo(...point(0));
    shafts.lineTo(...point(open ? length : length - head));
    const path = open ? shafts : heads;
    path.moveTo(...point(length - head, head / 2));
    path.lineTo(...point(length));
    path.lineTo(...point(length - head, -head / 2));
  }
  const width = size * (open ? 0.1 : 0.13);
  // An edge in the floor's colour keeps an arrow legible over any other layer.
  Object.assign(context, { lineCap: "round", lineJoin: "round", strokeStyle: colour("ground"), lineWidth: width + 2 });
  context.stroke(shafts);
  context.stroke(heads);
  Object.assign(context, { strokeStyle: colour(ink), fillStyle: colour(ink), lineWidth: width });
  context.stroke(shafts);
  context.fill(heads);
}

/** An arrow of `amount` units, as long as it is on the plan. */
export function ArrowKey({ style: { ink, open, unitRem }, amount = 1, children }) {
  const length = 16 * unitRem * amount;
  return html`
    <li>
      <svg
        class=${`arrow ${open ? "open" : ""}`}
        viewBox=${`0 -8 ${length} 16`}
        style=${{ width: `${length / 16}rem`, color: `var(--${ink})` }}
        aria-hidden="true"
      >
        <path d=${`M0 0H${length - 1}m-7-3.5l7 3.5l-7 3.5${open ? "" : "z"}`} />
      </svg>
      ${children}
    </li>
  `;
}
