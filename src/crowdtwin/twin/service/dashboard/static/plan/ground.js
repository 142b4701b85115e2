// A storey's floor as a grid, for the layers that must know quickly where it is.

const FINE_CELLS_UP_TO = 40_000; // m² of a storey's bounds

const grounds = new WeakMap(); // by storey

/** Square cells in rows from the top down. `floor` is the share of each that can be walked on. */
export function groundOf(storey) {
  if (grounds.has(storey)) return grounds.get(storey);
  const [west, south, east, north] = storey.bounds;
  const cell = (east - west) * (north - south) > FINE_CELLS_UP_TO ? 1 : 0.5;
  const [columns, rows] = [east - west, north - south].map((metres) => Math.ceil(metres / cell) + 2);
  const [left, top, outline] = [west - cell, north + cell, new Path2D(storey.walkable)];
  const context = new OffscreenCanvas(columns, rows).getContext("2d");
  context.setTransform(1 / cell, 0, 0, 1 / cell, -left / cell, top / cell);
  context.fill(outline, "evenodd");
  const { data } = context.getImageData(0, 0, columns, rows);
  const floor = new Float32Array(columns * rows).map((_, at) => data[4 * at + 3] / 255);
  return grounds.set(storey, { left, top, cell, columns, rows, outline, floor }).get(storey);
}

/** Whether the cell of a point of the plan has any floor. */
export function isOnFloor({ left, top, cell, columns, floor }, x, y) {
  const [column, row] = [Math.floor((x - left) / cell), Math.floor((top - y) / cell)];
  return column >= 0 && column < columns && floor[row * columns + column] > 0;
}
