// Dragging, pinching, the wheel and the keys, as moves of the camera.

import { useRef } from "../vendor/preact-htm.js";
import { ZOOM_KEYS, pixelIn, wheelFactor } from "../zooming.js";

const DRAG_FROM_PX = 5; // a shorter move is a click
const PAN_PX = 80;
const SHIFTS = {
  ArrowLeft: [PAN_PX, 0],
  ArrowRight: [-PAN_PX, 0],
  ArrowUp: [0, PAN_PX],
  ArrowDown: [0, -PAN_PX],
};

/** The event handlers of the element that shows the plan. */
export function useGestures(camera) {
  const touch = useRef({ fingers: new Map(), dragged: false }).current;

  function lift({ pointerId }) {
    touch.fingers.delete(pointerId);
  }

  return {
    onPointerDown(event) {
      if (event.isPrimary) touch.fingers.clear();
      if (event.button === 0) touch.fingers.set(event.pointerId, pixelOf(event));
      touch.dragged = touch.fingers.size > 1;
    },
    onPointerMove(event) {
      if (!event.buttons) lift(event);
      const [from, to] = [touch.fingers.get(event.pointerId), pixelOf(event)];
      if (!from || (!touch.dragged && distance(from, to) < DRAG_FROM_PX)) return;
      touch.dragged = true;
      event.currentTarget.setPointerCapture(event.pointerId);
      const other = [...touch.fingers.values()].find((finger) => finger !== from);
      touch.fingers.set(event.pointerId, to);
      camera.nudge(other ? pinch(from, to, other) : { shift: [to[0] - from[0], to[1] - from[1]] });
    },
    onPointerUp: lift,
    onPointerCancel: lift,
    onClickCapture(event) {
      if (touch.dragged && event.detail) event.stopPropagation();
    },
    onWheel(event) {
      if (!event.deltaY || (event.deltaY > 0 && !camera.zoomed)) return; // the page scrolls instead
      event.preventDefault();
      camera.nudge({ factor: wheelFactor(event), about: pixelOf(event) });
    },
    onKeyDown(event) {
      if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
      if (event.key === "0") camera.showAll();
      else if (event.key in ZOOM_KEYS) camera.nudge({ factor: ZOOM_KEYS[event.key] });
      else if (event.key in SHIFTS) camera.nudge({ shift: SHIFTS[event.key] });
      else return;
      event.preventDefault();
    },
  };
}

const pixelOf = (event) => pixelIn(event.currentTarget, event);

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** One finger has moved and the `other` has not. What was midway between them stays so. */
const pinch = (from, to, other) => ({
  factor: Math.max(distance(to, other), 1) / Math.max(distance(from, other), 1),
  about: [(from[0] + other[0]) / 2, (from[1] + other[1]) / 2],
  shift: [(to[0] - from[0]) / 2, (to[1] - from[1]) / 2],
});
