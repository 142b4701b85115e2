// What the pointer is on, and where a point drawn there belongs.

import * as plane from "./geometry.js";

const { areaOf, boundsOf, contains, distance, edgesOf, isArea, isWithin, nearestOn, ringsOf, tidy } = plane;

function least(items, measure, limit) {
  let best = null;
  for (const item of items) {
    const value = measure(item);
    if (value <= limit) [best, limit] = [item, value];
  }
  return best;
}

/**
 * `{ point, to, guides }`: a corner within `reach`, else an edge, else the point itself to the centimetre.
 * Where it can, it also lines up with one of `anchors`; those that it lines up with are the `guides`.
 */
export function snap(point, { geometries, anchors = [], reach }) {
  const near = geometries.filter((geometry) => isWithin(point, boundsOf(geometry), reach));
  const corner = least(near.flatMap(ringsOf).flat(), (vertex) => distance(vertex, point), reach);
  if (corner) return { point: corner, to: "corner", guides: [] };
  const guides = [0, 1].map((axis) => least(anchors, (anchor) => Math.abs(anchor[axis] - point[axis]), reach));
  const aligned = tidy(point, 2).map((value, axis) => guides[axis]?.[axis] ?? value);
  const edge = least(near.flatMap(edgesOf), (one) => distance(nearestOn(one, point), point), reach);
  if (!edge) return { point: aligned, to: null, guides: guides.filter(Boolean) };
  const onEdge = tidy(nearestOn(edge, aligned));
  return { point: onEdge, to: "edge", guides: guides.filter((guide, axis) => guide?.[axis] === onEdge[axis]) };
}

/** The shapes under a point, the likeliest first: lines, and then areas from the smallest. */
export function shapesAt(point, shapes, reach) {
  const isUnder = ({ geometry }) =>
    isWithin(point, boundsOf(geometry), reach) &&
    (contains(geometry, point) || plane.distanceToOutline(geometry, point) <= (isArea(geometry) ? reach / 2 : reach));
  const isFloor = (shape) => shape.kind === "floor";
  return shapes.filter(isUnder).sort((a, b) => isFloor(a) - isFloor(b) || areaOf(a.geometry) - areaOf(b.geometry));
}
