// The layer with the force on the average person: as the model expected it, as it was, or the difference.

import { html } from "../vendor/preact-htm.js";
import { ArrowKey, drawArrows, latticeOf } from "./arrows.js";
import { Canvas } from "./canvas.js";
import { groundOf, isOnFloor } from "./ground.js";

const UNIT_REM = 1.6; // for 1 m/s²
const EXPECTED = { name: "expected", ink: "forecast", open: true, of: (f, axis, row) => f.expected[axis][row] };
const OBSERVED = { name: "observed", ink: "observed", of: (f, axis, row) => f.observed[axis][row] };
const RESIDUAL = { name: "residual", ink: "residual", of: (...cell) => OBSERVED.of(...cell) - EXPECTED.of(...cell) };

/** The fields that each choice draws. */
const FORCE_CHOICES = {
  Both: [EXPECTED, OBSERVED],
  Expected: [EXPECTED],
  Observed: [OBSERVED],
  Residual: [RESIDUAL],
};

export function Forces({ storey, view, scene: { forces }, choice }) {
  function draw(context) {
    if (!forces) return;
    // A field is smoothed across walls, where an arrow would mean nothing.
    const onFloor = ({ x, y }) => isOnFloor(groundOf(storey), view.planX(x), view.planY(y));
    const squares = latticeOf(forces, storey, view, forces.size).squares.filter(onFloor);
    for (const field of FORCE_CHOICES[choice]) {
      drawArrows(
        context,
        squares.map((square) => meanOf(field, forces, square)),
        { ...field, unitRem: UNIT_REM },
      );
    }
  }
  const label = `Forces: ${FORCE_CHOICES[choice].map(({ name }) => name).join(" and ")}`;
  return html`<${Canvas} name="forces" view=${view} draw=${draw} inputs=${[forces, choice]} label=${label} />`;
}

export function ForcesKey({ scene, choice, onChoice }) {
  if (scene.era === "future") return html`<li>forces are not forecast</li>`;
  return html`
    <li class="switch" role="group" aria-label="Force field">
      ${Object.keys(FORCE_CHOICES).map(
        (name) => html`<button aria-pressed=${name === choice} onClick=${() => onChoice(name)}>${name}</button>`,
      )}
    </li>
    ${FORCE_CHOICES[choice].map(
      (field) => html`<${ArrowKey} style=${{ ...field, unitRem: UNIT_REM }}>${field.name}, 1 m/s²<//>`,
    )}
    ${!scene.forces && html`<li>none measured</li>`}
  `;
}

/** Over the people in a square. */
function meanOf(field, forces, { x, y, rows }) {
  const sum = (term) => rows.reduce((total, row) => total + forces.density[row] * term(row), 0);
  const [east, north] = [0, 1].map((axis) => sum((row) => field.of(forces, axis, row)) / sum(() => 1));
  return { x, y, east, north };
}
