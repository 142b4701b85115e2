// Where things are on the plan.

export const zoneShape = (plan, id) => plan?.features.find((feature) => feature.kind === "zone" && feature.id === id);

/** Stairs, escalators and lifts are on each storey that they serve. */
export const isOn = (feature, { id }) =>
  [feature.storey, feature.to_storey, ...(feature.to_storeys ?? [])].includes(id);

export const featuresOn = (plan, storey, ...kinds) =>
  plan.features.filter((feature) => kinds.includes(feature.kind) && isOn(feature, storey));

/** The kinds of feature that can be closed. */
export const CLOSABLE = ["door", "link", "stairs", "escalator", "lift"];

/** Width over height. */
export const shapeOf = ({ bounds: [left, bottom, right, top] }) => (right - left) / (top - bottom);

/** `{ x, y, storey }`: the alert's own place, or else the middle of its zone, or null. */
export function placeOfAlert(plan, { x, y, storey, zone }) {
  if (plan && x != null) return { x, y, storey: storey ?? plan.storeys[0].id };
  const shape = zoneShape(plan, zone);
  if (!shape) return null;
  const [middleX, middleY] = shape.middle;
  return { x: middleX, y: middleY, storey: shape.storey };
}
