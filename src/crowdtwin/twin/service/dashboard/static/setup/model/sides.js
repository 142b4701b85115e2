// Which zones a door joins, as far as the drawing tells.

import { drawnOn, isLocated, ofKind } from "./draft.js";
import { anchorOf, areaOf, contains, distance, edgesOf, isArea, minus, plus, times } from "./geometry.js";

const STEP = 0.6; // m from a door at which its sides are looked up: through a wall, but not across a room

/** For each side of a door: the way to it, whether there is floor, and the zones there from the smallest. */
function sidesOf(door, shapes) {
  const { geometry } = door;
  const lengths = edgesOf(geometry).map((edge) => ({ ...edge, length: distance(edge.from, edge.to) }));
  const longest = lengths.reduce((a, b) => (b.length > a.length ? b : a));
  const [x, y] = times(minus(longest.to, longest.from), 1 / (longest.length || 1));
  const reach = STEP + (isArea(geometry) ? areaOf(geometry) / (longest.length || 1) / 2 : 0);
  return [
    [-y, x],
    [y, -x],
  ].map((way) => {
    const spot = plus(anchorOf(geometry), times(way, reach));
    const here = shapes.filter((shape) => contains(shape.geometry, spot));
    const hasFloor = here.some((shape) => shape.kind === "floor");
    const zones = here.filter((shape) => hasFloor && shape.kind === "zone");
    return { way, hasFloor, zones: zones.sort((a, b) => areaOf(a.geometry) - areaOf(b.geometry)) };
  });
}

/** The way in which a count of `in` goes through the door; null if the drawing does not tell. */
export function wayIn(door, shapes) {
  const has = (side, zone) => side.zones.some((one) => one.id === zone);
  const rank = (side) => 4 * has(side, door.into) - 2 * has(side, door.from_zone) + side.hasFloor;
  const [left, right] = sidesOf(door, shapes);
  return rank(left) === rank(right) ? null : rank(left) > rank(right) ? left.way : right.way;
}

export function guessSides(door, shapes) {
  const zones = sidesOf(door, shapes).flatMap((side) => side.zones.slice(0, 1));
  const [inner, outer] = [...new Set(zones)].sort((a, b) => areaOf(a.geometry) - areaOf(b.geometry));
  return { into: inner?.id ?? null, from_zone: outer?.id ?? null };
}

/** A door drawn here follows the drawing, until its sides are chosen or it is saved. */
export function withGuessedSides(draft, isOpenToGuess) {
  let hasChanged = false;
  const shapes = draft.shapes.map((shape) => {
    if (!(shape.guessed && shape.geometry && isOpenToGuess(shape))) return shape;
    const sides = guessSides(shape, drawnOn(draft, shape.storey));
    if (sides.into === shape.into && sides.from_zone === shape.from_zone) return shape;
    hasChanged = true;
    return { ...shape, ...sides };
  });
  return hasChanged ? { ...draft, shapes } : draft;
}

/** A warning for each door whose counts would miss a zone. Where people are tracked, only for those that count. */
export function doorWarnings(draft, heardDoors) {
  const isTracked = draft.sensors.some(isLocated) || ofKind(draft, "coverage").length > 0;
  const counted = new Set([...heardDoors, ...draft.sensors.flatMap((sensor) => Object.values(sensor.doors))]);
  function causeFor({ id, geometry, into, lost }) {
    if (lost) return `its zone ${lost} is deleted: choose its sides again`;
    const counts = geometry && (!isTracked || counted.has(id));
    return counts && !into && "it leads into no zone, so only one that covers the whole floor gets its counts: choose one";
  }
  return ofKind(draft, "door")
    .map((door) => ({ key: door.key, severity: "warning", cause: causeFor(door) }))
    .filter((warning) => warning.cause);
}
