// The site as it is being edited: `{ storeys, shapes, backdrops, sensors, rules }`, each part with a `key` of its own.
// Every edit gives a new draft, so that undo is a list of old ones.

import { anchorOf, areaOf, contains, mapped, minus, plus, rounded, times } from "./geometry.js";

const GROUND = "0";
export const VIDEO = "video"; // the format of a camera that the twin watches itself
export const FIRST_LINE = "1";
export const UNSCALED_WIDTH = 50; // m at which a picture is shown until its scale is set

const NAMED_BY_USE = ["floor", "obstacle", "coverage"];
const PARTS = ["shapes", "backdrops", "sensors", "rules"];
let lastKey = 0;

export const keyed = (part) => ({ ...part, key: ++lastKey });

export function draftFrom(opened) {
  const [shapes, backdrops, sensors, rules] = PARTS.map((list) => opened[list].map(keyed));
  const drawn = [...ofKind({ shapes }, "floor"), ...shapes.filter((shape) => shape.geometry), ...backdrops];
  const storeys = [...new Set(drawn.map((one) => one.storey))];
  return { storeys: storeys.length ? storeys : [GROUND], shapes, backdrops, sensors, rules };
}

export const isSame = (a, b) => [...PARTS, "storeys"].every((list) => a[list] === b[list]);
export const ofKind = (draft, kind) => draft.shapes.filter((shape) => shape.kind === kind);
export const drawnOn = (draft, storey) => draft.shapes.filter((shape) => shape.geometry && shape.storey === storey);
export const needsName = (kind) => !NAMED_BY_USE.includes(kind);

export const isLocated = (sensor) => Boolean(sensor.place) || sensor.ground_points.length > 0;

/** A sensor that names no storey is on the first. */
export const storeyOf = (draft, part) => part.storey ?? draft.storeys[0];

/** The files have no list of storeys: their order is that of the floors, so a floor that is drawn again keeps its turn. */
export function withStoreysInOrder(draft) {
  const floors = ofKind(draft, "floor");
  const rank = (floor) => draft.storeys.indexOf(floor.storey);
  const ranks = [...new Set(floors.map(rank))];
  if (ranks.every((one, at) => !at || ranks[at - 1] < one)) return draft;
  const sorted = floors.toSorted((a, b) => rank(a) - rank(b));
  return { ...draft, shapes: draft.shapes.map((shape) => (shape.kind === "floor" ? sorted.shift() : shape)) };
}

/** The storeys that the files could not hold, since nothing is on them. */
export const emptyStoreys = ({ storeys, shapes, backdrops }) =>
  storeys.length === 1 && storeys[0] === GROUND
    ? []
    : storeys.filter((name) => ![...shapes.filter((one) => one.geometry), ...backdrops].some((one) => one.storey === name));

/** A counter that has lost its last door or zone since `before` goes, if `mayGo(counter)`. */
export function withoutIdleCounters(draft, before, mayGo) {
  const feeds = (sensor) => Object.keys({ ...sensor.doors, ...sensor.zones }).length > 0;
  const fed = new Set(before.sensors.filter(feeds).map((sensor) => sensor.key));
  const idle = draft.sensors.filter((one) => fed.has(one.key) && !feeds(one) && !isLocated(one) && mayGo(one));
  return idle.reduce((left, sensor) => remove(left, sensor.key), draft);
}

/** `{ list, part }`, or `{}` if the draft has nothing with that key. */
export function find(draft, key) {
  const found = PARTS.map((list) => ({ list, part: draft[list].find((one) => one.key === key) }));
  return found.find(({ part }) => part) ?? {};
}

export const add = (draft, list, part) => ({ ...draft, [list]: [...draft[list], part] });

export function change(draft, key, changes) {
  const { list } = find(draft, key);
  return list
    ? { ...draft, [list]: draft[list].map((one) => (one.key === key ? { ...one, ...changes } : one)) }
    : draft;
}

export function freeName(stem, parts) {
  const taken = new Set(parts.map((part) => part.id));
  let number = 1;
  while (taken.has(`${stem}-${number}`)) number++;
  return `${stem}-${number}`;
}

export const newShape = (draft, kind, more) =>
  keyed({ kind, id: needsName(kind) ? freeName(kind, draft.shapes) : "", storey: GROUND, geometry: null, ...more });

export const newSensor = (id, format, more) =>
  keyed({ id, format, doors: {}, inverted: [], zones: {}, place: null, ground_points: [], image: null, ...more });

export function rename(draft, key, id) {
  const { part } = find(draft, key);
  // A rule keeps the name of a place that is deleted, for with none it would watch every place.
  const rules = draft.rules.map((rule) => (part.kind && rule[part.kind] === part.id ? { ...rule, [part.kind]: id } : rule));
  return redirect(change({ ...draft, rules }, key, { id }), part, id);
}

export function remove(draft, key) {
  const { list, part } = find(draft, key);
  const rest = { ...draft, [list]: draft[list].filter((one) => one !== part) };
  return redirect(part.kind === "zone" ? withDoorsHandedOn(rest, part) : rest, part, null);
}

/** The doors of a deleted zone lead to the zone round it. Without one they are marked as having `lost` it. */
function withDoorsHandedOn(draft, zone) {
  const isRound = (other) =>
    other.kind === "zone" && areaOf(other.geometry) >= areaOf(zone.geometry) && contains(other.geometry, anchorOf(zone.geometry));
  const [smallest] = zone.geometry
    ? drawnOn(draft, zone.storey).filter(isRound).sort((a, b) => areaOf(a.geometry) - areaOf(b.geometry))
    : [];
  const heir = smallest?.id ?? zone.within ?? null;
  function handOn(door) {
    const [from_zone, into] = [door.from_zone, door.into].map((name) => (name === zone.id ? heir : name));
    // With one zone on both sides it stays an inner door, and no way out.
    if (heir && from_zone === into) return { ...door, from_zone, into: null, lost: zone.id };
    return { ...door, from_zone, into, ...(!heir && { lost: zone.id }) };
  }
  const isOfIt = (shape) => shape.kind === "door" && [shape.from_zone, shape.into].includes(zone.id);
  return { ...draft, shapes: draft.shapes.map((shape) => (isOfIt(shape) ? handOn(shape) : shape)) };
}

/** Whatever refers to `part` follows it to its new id or, for null, lets go of it. */
function redirect(draft, part, id) {
  const follow = (name) => (name === part.id ? id : name);
  const followAll = (names) =>
    Object.fromEntries(Object.entries(names).flatMap(([own, name]) => (follow(name) ? [[own, follow(name)]] : [])));
  const each = (list, changes) => ({ [list]: draft[list].map((one) => ({ ...one, ...changes(one) })) });
  if (part.format) {
    return { ...draft, ...each("shapes", (one) => one.kind === "coverage" && { id: follow(one.id) ?? "" }) };
  }
  if (part.kind === "zone") {
    const shapes = each("shapes", (one) => ({
      into: follow(one.into),
      from_zone: follow(one.from_zone),
      within: follow(one.within),
    }));
    return { ...draft, ...shapes, ...each("sensors", (one) => ({ zones: followAll(one.zones) })) };
  }
  if (part.kind === "door") return { ...draft, ...each("sensors", (one) => feeding(one, followAll(one.doors))) };
  return draft;
}

/** The changes that give a sensor these doors, by line. */
export const feeding = (sensor, doors) => ({ doors, inverted: sensor.inverted.filter((name) => name in doors) });

export function renameStorey(draft, from, to) {
  const follow = (name) => (name === from ? to : name);
  const moved = (part) => ({ ...part, storey: follow(part.storey) });
  const linked = (shape) => ({
    ...moved(shape),
    to_storey: follow(shape.to_storey),
    to_storeys: shape.to_storeys?.map(follow),
  });
  return {
    ...draft,
    storeys: draft.storeys.map(follow),
    shapes: draft.shapes.map(linked),
    backdrops: draft.backdrops.map(moved),
    sensors: draft.sensors.map(moved),
  };
}

export function removeStorey(draft, storey) {
  const stopsOf = (lift) => [lift.storey, ...lift.to_storeys].filter((name) => name !== storey);
  const goes = (shape) =>
    shape.geometry && (shape.to_storeys ? stopsOf(shape).length < 2 : [shape.storey, shape.to_storey].includes(storey));
  const passing = (shape) =>
    shape.to_storeys ? { ...shape, storey: stopsOf(shape)[0], to_storeys: stopsOf(shape).slice(1) } : shape;
  // Its sensors go on naming it, and so stop a save until they are moved or deleted.
  const staying = (sensor) => (isLocated(sensor) && storeyOf(draft, sensor) === storey ? { ...sensor, storey } : sensor);
  const rest = {
    ...draft,
    storeys: draft.storeys.filter((name) => name !== storey),
    shapes: draft.shapes.filter((shape) => !goes(shape)).map(passing),
    sensors: draft.sensors.map(staying),
    backdrops: draft.backdrops.filter((backdrop) => backdrop.storey !== storey),
  };
  return draft.shapes.filter(goes).reduce((left, shape) => redirect(left, shape, null), rest);
}

/** Stretches a picture about its corner by `factor` and, if asked, whatever lies on its storey with it. */
export function rescale(draft, backdrop, factor, withShapes) {
  const scaled = change(draft, backdrop.key, { width: rounded((backdrop.width ?? UNSCALED_WIDTH) * factor) });
  if (!withShapes) return scaled;
  const corner = [backdrop.x, backdrop.y];
  const move = (point) => plus(corner, times(minus(point, corner), factor));
  const moveShape = (shape) => ({ ...shape, geometry: mapped(shape.geometry, move) });
  const moveSensor = ({ place, ground_points, ...sensor }) => {
    const [x, y] = place ? move([place.x, place.y]).map((value) => rounded(value)) : [];
    const points = ground_points.map(([u, v, ...point]) => [u, v, ...move(point).map((value) => rounded(value))]);
    return { ...sensor, place: place && { ...place, x, y }, ground_points: points };
  };
  return {
    ...scaled,
    shapes: draft.shapes.map((one) => (one.geometry && one.storey === backdrop.storey ? moveShape(one) : one)),
    sensors: draft.sensors.map((one) => (storeyOf(draft, one) === backdrop.storey ? moveSensor(one) : one)),
  };
}

/** The changes that bring a camera's ground points from a picture `from` pixels wide to one of `to`. */
export const inStreamWidth = (camera, from, to) => ({
  stream_width: to,
  ground_points: camera.ground_points.map(([u, v, x, y]) => [...[u, v].map((one) => rounded((one * to) / from, 1)), x, y]),
});
