// Where things are on the plan, and where that is on the screen.

const MARGIN_PX = 22;

export const zoneShape = (plan, id) => plan?.features.find((feature) => feature.kind === "zone" && feature.id === id);

/** Stairs, escalators and lifts are on each storey that they serve. */
export const isOn = (feature, { id }) => [feature.storey, feature.to_storey, ...(feature.to_storeys ?? [])].includes(id);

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

/** The largest view of `bounds` that fits `size`. `scale` is in pixels a metre. */
export function fit(bounds, { width, height }) {
  const [left, bottom, right, top] = bounds;
  const scale = Math.min((width - 2 * MARGIN_PX) / (right - left), (height - 2 * MARGIN_PX) / (top - bottom));
  const [middleX, middleY] = [(left + right) / 2, (bottom + top) / 2];
  const [shiftX, shiftY] = [width / 2 - scale * middleX, height / 2 + scale * middleY];
  return {
    width,
    height,
    scale,
    transform: `translate(${shiftX} ${shiftY}) scale(${scale})`,
    x: (planX) => shiftX + scale * planX,
    y: (planY) => shiftY - scale * planY,
  };
}
