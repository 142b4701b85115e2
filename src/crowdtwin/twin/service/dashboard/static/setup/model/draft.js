// The site as it is being edited: `{ storeys, shapes, backdrops, sensors, rules }`, each part with a `key` of its own.
// Every edit gives a new draft, so that undo is a list of old ones.

import { mapped, minus, plus, rounded, times } from "./geometry.js";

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
  const storeys = [...new Set([...shapes.filter((shape) => shape.geometry), ...backdrops].map((one) => one.storey))];
  return { storeys: storeys.length ? storeys : [GROUND], shapes, backdrops, sensors, rules };
}

export const isSame = (a, b) => PARTS.every((list) => a[list] === b[list]);
export const ofKind = (draft, kind) => draft.shapes.filter((shape) => shape.kind === kind);
export const drawnOn = (draft, storey) => draft.shapes.filter((shape) => shape.geometry && shape.storey === storey);
export const needsName = (kind) => !NAMED_BY_USE.includes(kind);

/** A sensor that names no storey is on the first with a floor. */
export const storeyOf = (draft, part) => part.storey ?? ofKind(draft, "floor")[0]?.storey ?? draft.storeys[0];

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
  return redirect({ ...draft, [list]: draft[list].filter((one) => one !== part) }, part, null);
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
  const goes = (shape) => shape.geometry && [shape.storey, shape.to_storey].includes(storey);
  const rest = {
    ...draft,
    storeys: draft.storeys.filter((name) => name !== storey),
    shapes: draft.shapes.filter((shape) => !goes(shape)),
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
