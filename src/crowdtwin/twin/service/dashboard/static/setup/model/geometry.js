// Points are [x, y], and geometries are GeoJSON. Nothing here changes its arguments.

export const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
export const times = (a, factor) => [a[0] * factor, a[1] * factor];
export const middle = (a, b) => times(plus(a, b), 0.5);
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const bearing = ([x, y]) => (Math.atan2(y, x) * 180) / Math.PI;
export const rounded = (value, digits = 3) => Number(value.toFixed(digits));
export const tidy = (point, digits) => point.map((value) => rounded(value, digits));

export function turned([x, y], degrees) {
  const [cos, sin] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
  return [cos * x - sin * y, sin * x + cos * y];
}

/** A sensor's or picture's own metres on the plan: mirrored, then turned, then moved. */
export const placed = ([x, y], place) => plus([place.x, place.y], turned([x, place.mirror ? -y : y], place.turn));

/** Through a homography; null beyond its horizon. */
export function projected(point, matrix) {
  const [x, y, depth] = matrix.map((row) => row[0] * point[0] + row[1] * point[1] + row[2]);
  return depth > 0 ? [x / depth, y / depth] : null;
}

export const line = (points) => ({ type: "LineString", coordinates: points });
export const polygon = (points) => ({ type: "Polygon", coordinates: [[...points, points[0]]] });
export const corners = (a, b) => [a, [b[0], a[1]], b, [a[0], b[1]]];
export const isArea = (geometry) => geometry.type.endsWith("Polygon");

function remembered(compute) {
  const known = new WeakMap();
  return (geometry) => known.get(geometry) ?? known.set(geometry, compute(geometry)).get(geometry);
}

/** Every ring or line as a list of points. A ring does not repeat its first. */
export const ringsOf = remembered(({ type, coordinates }) => {
  if (type === "Point") return [[coordinates]];
  if (type === "LineString") return [coordinates];
  return (type === "Polygon" ? coordinates : coordinates.flat()).map((ring) => ring.slice(0, -1));
});

/** With `change(points, index)` applied to each ring or line. */
function withRings({ type, coordinates }, change) {
  if (type === "Point") return { type, coordinates: change([coordinates], 0)[0] };
  if (type === "LineString") return { type, coordinates: change(coordinates, 0) };
  let index = 0;
  const part = (rings) => rings.map((ring) => polygon(change(ring.slice(0, -1), index++)).coordinates[0]);
  return { type, coordinates: type === "Polygon" ? part(coordinates) : coordinates.map(part) };
}

export const mapped = (geometry, move) => withRings(geometry, (points) => points.map((point) => tidy(move(point))));

/** With `count` points from the vertex `[ring, index]` on replaced by `points`. */
export const spliced = (geometry, [ring, index], count, ...points) =>
  withRings(geometry, (old, at) => (at === ring ? old.toSpliced(index, count, ...points) : old));

export const edgesOf = remembered((geometry) =>
  ringsOf(geometry).flatMap((points, ring) => {
    const edges = points.map((from, index) => ({ from, to: points[(index + 1) % points.length], ring, index }));
    return isArea(geometry) ? edges : edges.slice(0, -1);
  }),
);

/** `[left, bottom, right, top]` */
export function boundsAround(points) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    bounds[0] = Math.min(bounds[0], x);
    bounds[1] = Math.min(bounds[1], y);
    bounds[2] = Math.max(bounds[2], x);
    bounds[3] = Math.max(bounds[3], y);
  }
  return bounds;
}

export const boundsOf = remembered((geometry) => boundsAround(ringsOf(geometry).flat()));

export const isWithin = ([x, y], [left, bottom, right, top], margin = 0) =>
  x >= left - margin && x <= right + margin && y >= bottom - margin && y <= top + margin;

export function nearestOn({ from, to }, point) {
  const [along, offset] = [minus(to, from), minus(point, from)];
  const share = (offset[0] * along[0] + offset[1] * along[1]) / (along[0] ** 2 + along[1] ** 2 || 1);
  return plus(from, times(along, Math.min(Math.max(share, 0), 1)));
}

export function distanceToOutline(geometry, point) {
  const first = distance(ringsOf(geometry)[0][0], point);
  return edgesOf(geometry).reduce((least, edge) => Math.min(least, distance(nearestOn(edge, point), point)), first);
}

/** Where a level line at `y` crosses the outline, from the left. */
const crossings = (geometry, y) =>
  edgesOf(geometry)
    .filter(({ from, to }) => from[1] > y !== to[1] > y)
    .map(({ from, to }) => from[0] + ((y - from[1]) / (to[1] - from[1])) * (to[0] - from[0]))
    .sort((a, b) => a - b);

export const contains = (geometry, point) =>
  isArea(geometry) &&
  isWithin(point, boundsOf(geometry)) &&
  crossings(geometry, point[1]).filter((x) => x > point[0]).length % 2 === 1;

function ringArea(ring) {
  const points = ring.map((point) => minus(point, ring[0])); // a national grid's large numbers would cancel
  return Math.abs(points.slice(1).reduce((sum, [x, y], at) => sum + points[at][0] * y - x * points[at][1], 0)) / 2;
}

export const areaOf = remembered((geometry) => {
  if (!isArea(geometry)) return 0;
  const parts = geometry.type === "Polygon" ? [geometry.coordinates] : geometry.coordinates;
  return parts.flatMap((rings) => rings.map((ring, at) => (at ? -1 : 1) * ringArea(ring))).reduce((a, b) => a + b);
});

export const lengthOf = (geometry) => edgesOf(geometry).reduce((sum, { from, to }) => sum + distance(from, to), 0);

/** The rectangle that reaches `margin` beyond a straight line on every side. */
export function widened({ coordinates: [from, to] }, margin) {
  const along = times(minus(to, from), margin / distance(from, to));
  const [start, end, across] = [minus(from, along), plus(to, along), [-along[1], along[0]]];
  return polygon(
    [minus(start, across), minus(end, across), plus(end, across), plus(start, across)].map((one) => tidy(one)),
  );
}

/** A point on or in the geometry, for its name. */
export const anchorOf = remembered((geometry) => {
  const edges = edgesOf(geometry);
  if (!edges.length) return geometry.coordinates;
  const { from, to } = edges[edges.length >> 1];
  if (!isArea(geometry)) return middle(from, to);
  const [, bottom, , top] = boundsOf(geometry);
  const xs = crossings(geometry, (bottom + top) / 2);
  const spans = xs.flatMap((x, at) => (at % 2 ? [[xs[at - 1], x]] : []));
  const [widest] = spans.sort((a, b) => b[1] - b[0] - (a[1] - a[0]));
  return widest ? [(widest[0] + widest[1]) / 2, (bottom + top) / 2] : from;
});

/** Whether it is a rectangle along the axes, which is then resized as one. */
export function isBox(geometry) {
  const edges = edgesOf(geometry);
  const isStraight = ({ from, to }) => (from[0] === to[0]) !== (from[1] === to[1]);
  return geometry.type === "Polygon" && edges.length === 4 && edges.every(isStraight);
}
