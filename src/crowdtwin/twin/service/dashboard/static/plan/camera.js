// Which part of a storey is on the screen.

import { useEffect, useMemo, useRef, useState } from "../vendor/preact-htm.js";

const MARGIN_PX = 22;
const CLOSEST = 120; // pixels a metre, unless the whole storey is larger than that already
const FLIGHT_MS = 450;

const stillness = matchMedia("(prefers-reduced-motion: reduce)");

/** An aim is `{ x, y, scale }`: the point of the plan in the middle, and pixels a metre. */
export function useCamera(storey, size) {
  const [chosen, choose] = useState(null); // { storey, x, y, scale }; null shows the whole storey
  const whole = useMemo(() => size && aimAt(storey.bounds, size), [storey, size]);
  const aim = useMemo(
    () => (whole && chosen?.storey === storey.id ? within(chosen, whole, size) : whole),
    [chosen, whole],
  );
  const view = useMemo(() => aim && viewFrom(aim, size), [aim]);
  // Several gestures may come between two renderings, and each goes on from the one before.
  const latest = useRef({}).current;
  Object.assign(latest, { aim, whole, size, storey });
  useEffect(() => () => cancelAnimationFrame(latest.flight), []);

  function move(next) {
    latest.aim = within(next, latest.whole, latest.size);
    choose(latest.aim === latest.whole ? null : { ...latest.aim, storey: latest.storey.id });
  }

  function fly(to) {
    const [from, end, began] = [latest.aim, within(to, latest.whole, latest.size), performance.now()];
    cancelAnimationFrame(latest.flight);
    (function frame() {
      const share = stillness.matches ? 1 : Math.min((performance.now() - began) / FLIGHT_MS, 1);
      const mixed = (a, b) => b + (a - b) * (1 - share) ** 3;
      if (share === 1) return move(to);
      move({ x: mixed(from.x, end.x), y: mixed(from.y, end.y), scale: 1 / mixed(1 / from.scale, 1 / end.scale) });
      latest.flight = requestAnimationFrame(frame);
    })();
  }

  /** Zoom by `factor` about a pixel, then shift the plan by some. */
  function nudge({ factor = 1, about = [latest.size.width / 2, latest.size.height / 2], shift = [0, 0] }) {
    const { aim: from, size: room } = latest;
    const scale = scaleWithin(from.scale * factor, latest.whole);
    const [right, down] = [about[0] - room.width / 2, about[1] - room.height / 2];
    cancelAnimationFrame(latest.flight);
    move({
      x: from.x + right / from.scale - (right + shift[0]) / scale,
      y: from.y - down / from.scale + (down + shift[1]) / scale,
      scale,
    });
  }

  return {
    view,
    zoomed: aim !== whole,
    nudge,
    show: (bounds) => fly(aimAt(bounds, latest.size)),
    showAll: () => fly({ ...latest.whole, scale: 0 }),
    /** Brings a point of the plan onto the screen. */
    reveal: ([x, y]) => view.shows(view.x(x), view.y(y), -MARGIN_PX) || fly({ ...latest.aim, x, y }),
  };
}

function aimAt([left, bottom, right, top], { width, height }) {
  const room = (pixels) => Math.max(pixels - 2 * MARGIN_PX, 1);
  const scale = Math.min(room(width) / (right - left), room(height) / (top - bottom));
  return { x: (left + right) / 2, y: (bottom + top) / 2, scale };
}

const scaleWithin = (scale, whole) => Math.min(Math.max(scale, whole.scale), Math.max(CLOSEST, 2 * whole.scale));

/** The nearest aim that shows nothing beyond what the whole storey's does, which is the widest. */
function within(aim, whole, { width, height }) {
  const scale = scaleWithin(aim.scale, whole);
  if (scale < whole.scale * 1.001) return whole;
  const slack = (1 / whole.scale - 1 / scale) / 2;
  const near = (value, middle, pixels) => middle + Math.min(Math.max(value - middle, -slack * pixels), slack * pixels);
  return { x: near(aim.x, whole.x, width), y: near(aim.y, whole.y, height), scale };
}

/** From the plan to pixels and back. `transform` and `matrix` are for paths, in which y points down. */
function viewFrom({ x, y, scale }, { width, height }) {
  const [shiftX, shiftY] = [width / 2 - scale * x, height / 2 + scale * y];
  return {
    width,
    height,
    scale,
    matrix: [scale, 0, 0, scale, shiftX, shiftY],
    transform: `translate(${shiftX} ${shiftY}) scale(${scale})`,
    x: (planX) => shiftX + scale * planX,
    y: (planY) => shiftY - scale * planY,
    planX: (left) => (left - shiftX) / scale,
    planY: (top) => (shiftY - top) / scale,
    shows: (left, top, margin) => left > -margin && top > -margin && left < width + margin && top < height + margin,
  };
}
