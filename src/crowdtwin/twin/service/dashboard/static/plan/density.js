// The layer with the density of people, in bands of Fruin's level of service for walkways.

import { html } from "../vendor/preact-htm.js";
import { colour } from "../theme.js";
import { Canvas } from "./canvas.js";
import { groundOf, isOnFloor } from "./ground.js";

const LEVELS = [..."ABCDEF"];
const STARTS = [0, 0.31, 0.43, 0.72, 1.08, 2.17]; // people per m² at which each level begins
const SPREAD = 1; // m: the standard deviation of the Gaussian over which each person is spread
const LEAST_FLOOR = 0.2; // of the Gaussian that is taken to lie on the floor, however narrow that is
const SHADES = 128; // for each person per m²
const SAMPLE_PX = 2;

const floorShares = new WeakMap(); // by grid
const maps = new WeakMap(); // by people: their latest map, which the layer and its key both read

export function Density({ storey, view, scene }) {
  const map = mapOf(scene, storey);
  const draw = (context) => map && paint(context, view, map);
  return html`<${Canvas} name="density" view=${view} draw=${draw} inputs=${[map]} label="Density" />`;
}

export function DensityKey({ storey, scene }) {
  const peak = mapOf(scene, storey)?.peak;
  return html`
    <li>
      <span class="levels" role="img" aria-label=${`Levels of service B to F begin at ${STARTS.slice(1).join(", ")}`}>
        ${LEVELS.map(band)}
      </span>
      people/m²${peak != null && html`, peak <b class="peak">${peak.toFixed(2)} (${LEVELS[levelOf(peak)]})</b>`}
    </li>
  `;
}

const band = (level, at) =>
  html`<span style=${{ "--level": `var(--level-${level})` }} data-from=${STARTS[at]}>${level}</span>`;

const levelOf = (density) => STARTS.findLastIndex((start) => density >= start);

const mapOf = ({ field, crowd }, storey) => (field ? storedDensity(field, storey) : densityOf(crowd, storey));

/** A field that the twin has kept is smoothed already, so its cells are taken as they are. */
function storedDensity(field, storey) {
  const grid = groundOf(storey);
  if (maps.get(field)?.grid === grid) return maps.get(field);
  const { left, top, cell, columns, rows } = grid;
  const values = new Float32Array(grid.floor.length);
  const across = Math.max(Math.round(field.size / cell), 1);
  let peak = 0;
  for (let at = 0; at < field.count; at++) {
    if (field.storey[at] !== storey.index) continue;
    const column = Math.round((field.x[at] - field.size / 2 - left) / cell);
    const row = Math.round((top - field.y[at] - field.size / 2) / cell);
    const [first, end] = [column, column + across].map((edge) => Math.min(Math.max(edge, 0), columns));
    for (let line = Math.max(row, 0); line < Math.min(row + across, rows); line++)
      values.fill(field.density[at], line * columns + first, line * columns + end);
    peak = Math.max(peak, field.density[at]);
  }
  return maps.set(field, { grid, values, peak }).get(field);
}

/** `{ grid, values, peak }` in people per m² of floor, so that a narrow passage is as full as it feels. */
function densityOf(people, storey) {
  if (!people) return null;
  const grid = groundOf(storey);
  if (maps.get(people)?.grid === grid) return maps.get(people);
  const [values, floorShare] = [new Float32Array(grid.floor.length), floorShareOf(grid)];
  for (let row = 0; row < people.count; row++) {
    // Those on stairs, or on their way out of a door, do not crowd the floor beside them.
    if (people.storey[row] !== storey.index || !isOnFloor(grid, people.x[row], people.y[row])) continue;
    spread(grid, values, people.x[row], people.y[row], people.size * people.presence[row]);
  }
  let peak = 0;
  for (let cell = 0; cell < values.length; cell++) {
    values[cell] /= Math.max(floorShare[cell], LEAST_FLOOR);
    if (values[cell] > peak && grid.floor[cell] > 0.5) peak = values[cell];
  }
  return maps.set(people, { grid, values, peak }).get(people);
}

/** For each cell, how much of the Gaussian round it lies on the floor. */
function floorShareOf(grid) {
  if (floorShares.has(grid)) return floorShares.get(grid);
  const { left, top, cell, columns, floor } = grid;
  const shares = new Float32Array(floor.length);
  floor.forEach((share, at) => {
    const [x, y] = [left + ((at % columns) + 0.5) * cell, top - (Math.floor(at / columns) + 0.5) * cell];
    if (share) spread(grid, shares, x, y, share * cell * cell);
  });
  return floorShares.set(grid, shares).get(grid);
}

const alongRow = new Float32Array(32);

function spread({ left, top, cell, columns, rows }, values, x, y, amount) {
  const [column, row, width] = [(x - left) / cell - 0.5, (top - y) / cell - 0.5, SPREAD / cell];
  const [first, last] = [Math.max(Math.ceil(column - 3 * width), 0), Math.min(column + 3 * width, columns - 1)];
  for (let at = first; at <= last; at++) alongRow[at - first] = Math.exp(-0.5 * ((at - column) / width) ** 2);
  for (let line = Math.max(Math.ceil(row - 3 * width), 0); line <= row + 3 * width && line < rows; line++) {
    const height = (amount / (2 * Math.PI * SPREAD ** 2)) * Math.exp(-0.5 * ((line - row) / width) ** 2);
    for (let at = first; at <= last; at++) values[line * columns + at] += height * alongRow[at - first];
  }
}

/** Samples the map every few pixels of the screen, so that the bands have smooth edges at any zoom. */
function paint(context, view, { grid, values }) {
  const { left, top, cell, columns, rows } = grid;
  const picture = new ImageData(Math.ceil(view.width / SAMPLE_PX), Math.ceil(view.height / SAMPLE_PX));
  const [pixels, shades, { width, height }] = [new Uint32Array(picture.data.buffer), palette(), picture];
  const [firstColumn, step] = [(view.planX(SAMPLE_PX / 2) - left) / cell - 0.5, SAMPLE_PX / view.scale / cell];
  for (let down = 0; down < height; down++) {
    const row = (top - view.planY((down + 0.5) * SAMPLE_PX)) / cell - 0.5;
    if (row < 0 || row >= rows - 1) continue;
    const [start, lower] = [Math.floor(row) * columns, row % 1];
    for (let across = 0; across < width; across++) {
      const column = firstColumn + across * step;
      if (column < 0 || column >= columns - 1) continue;
      const at = start + Math.floor(column);
      const west = values[at] + lower * (values[at + columns] - values[at]);
      const east = values[at + 1] + lower * (values[at + columns + 1] - values[at + 1]);
      const density = west + (column - Math.floor(column)) * (east - west);
      pixels[down * width + across] = shades[Math.min(Math.floor(density * SHADES), shades.length - 1)];
    }
  }
  const small = new OffscreenCanvas(width, height).getContext("2d");
  small.putImageData(picture, 0, 0);
  context.drawImage(small.canvas, 0, 0, width * SAMPLE_PX, height * SAMPLE_PX);
  context.globalCompositeOperation = "destination-in";
  context.transform(...view.matrix);
  context.fill(grid.outline, "evenodd");
}

/** A pixel for each shade of density. Level A fades to nothing where there is nobody. */
function palette() {
  const inks = LEVELS.map((level) =>
    colour(`level-${level}`)
      .match(/\w\w/g)
      .map((hex) => parseInt(hex, 16)),
  );
  const shades = Array.from({ length: Math.ceil(STARTS.at(-1) * SHADES) + 1 }, (_, shade) => {
    const density = (shade + 0.5) / SHADES;
    return [...inks[levelOf(density)], shade && 235 * Math.min(density / STARTS[1], 1) ** 0.7];
  });
  return new Uint32Array(Uint8ClampedArray.from(shades.flat()).buffer);
}
