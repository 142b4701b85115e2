// A drawing that can be panned and zoomed, by mouse, touch and keys, and that hands other gestures to a tool.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { useSize } from "../../hooks.js";
import { ZOOM_KEYS, ZoomButtons, pixelIn, wheelFactor } from "../../zooming.js";
import { distance, isWithin, middle, minus, plus, times } from "../model/geometry.js";

const REACH = { touch: 18, other: 9 }; // px within which the pointer is on something
const WOBBLE = 4; // px that a click may move
const MARGIN = 56; // px round what is fitted
const SCALES = [0.02, 4000]; // px a unit
const PAN_STEP = 60; // px

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const limited = (scale) => Math.min(Math.max(scale, SCALES[0]), SCALES[1]);

/** Shows `whole`, as bounds, until it is moved. `up` is 1 where y points up, and -1 in an image. */
export function useViewport(whole, up) {
  const ref = useRef();
  const size = useSize(ref);
  const [chosen, choose] = useState(null);
  const half = size ? [size.width / 2, size.height / 2] : [MARGIN * 2, MARGIN * 2];
  const fitted = ([left, bottom, right, top]) => ({
    centre: middle([left, bottom], [right, top]),
    scale: limited(
      2 * Math.min((half[0] - Math.min(MARGIN, half[0] / 8)) / (right - left), (half[1] - MARGIN) / (top - bottom)),
    ),
  });
  const view = chosen ?? fitted(whole);
  const inUnits = ([x, y], scale) => [x / scale, (-up * y) / scale];
  const adjust = (change) => choose((old) => change(old ?? view));
  const toWorld = (pixel) => plus(view.centre, inUnits(minus(pixel, half), view.scale));
  const toScreen = ([x, y]) => plus(half, times([x - view.centre[0], -up * (y - view.centre[1])], view.scale));
  return {
    ...{ ...view, ref, size, toWorld, toScreen },
    fit: () => choose(null),
    /** Keeps the view as it is, when `whole` is about to change under the pointer. */
    hold: () => adjust((old) => old),
    panBy: (pixels) => adjust(({ centre, scale }) => ({ centre: minus(centre, inUnits(pixels, scale)), scale })),
    zoomBy: (factor, pixel = half) =>
      adjust(({ centre, scale }) => {
        const [offset, next] = [minus(pixel, half), limited(scale * factor)];
        return { centre: plus(centre, minus(inUnits(offset, scale), inUnits(offset, next))), scale: next };
      }),
    reveal(point) {
      if (!isWithin(toScreen(point), [0, 0, ...times(half, 2)], -MARGIN / 2)) choose({ ...view, centre: point });
    },
  };
}

/**
 * `tool.press(at)` gives `{ click, drag, drop, cancel }`, each optional; a drag that it does not take pans.
 * `at` is `{ point, reach, handle, shift, alt }`. `tool.key(event)` gives true if it has used the key.
 */
export function Surface({ viewport, tool, label, look, under, children }) {
  const state = useRef({ pointers: new Map(), gesture: null, hasSpace: false }).current;
  const pixelOf = (event) => pixelIn(viewport.ref.current, event);
  const at = (event) => ({
    point: viewport.toWorld(pixelOf(event)),
    reach: (REACH[event.pointerType] ?? REACH.other) / viewport.scale,
    handle: JSON.parse(event.target.closest("[data-handle]")?.dataset.handle ?? "null"),
    shift: event.shiftKey,
    alt: event.altKey,
  });

  function press(event) {
    viewport.ref.current.focus({ preventScroll: true });
    event.currentTarget.setPointerCapture(event.pointerId);
    state.pointers.set(event.pointerId, pixelOf(event));
    state.gesture?.cancel?.();
    const isForTool = state.pointers.size === 1 && event.button === 0 && !state.hasSpace;
    if (isForTool) viewport.hold();
    state.gesture = { ...(isForTool && tool.press(at(event))), start: pixelOf(event) };
  }

  function move(event) {
    const { pointers, gesture } = state;
    const [from, to] = [pointers.get(event.pointerId), pixelOf(event)];
    if (!from) return tool.hover?.(at(event));
    gesture.hasMoved ||= distance(gesture.start, to) > WOBBLE;
    if (!gesture.hasMoved) return;
    pointers.set(event.pointerId, to);
    if (gesture.drag) return gesture.drag(at(event));
    viewport.panBy(times(minus(to, from), 1 / pointers.size));
    const other = [...pointers.values()].find((pixel) => pixel !== to);
    if (other) viewport.zoomBy(distance(to, other) / distance(from, other) || 1, middle(to, other));
  }

  function release(event) {
    if (!state.pointers.delete(event.pointerId)) return;
    const { cancel, drop, click, hasMoved } = state.gesture;
    state.gesture = { start: pixelOf(event) };
    (event.type === "pointercancel" ? cancel : hasMoved ? drop : click)?.(at(event));
  }

  function wheel(event) {
    event.preventDefault();
    viewport.zoomBy(wheelFactor(event), pixelOf(event));
  }

  function key(event) {
    const isShortcut = (event.ctrlKey || event.metaKey) && event.key !== "z"; // a sketch has its own undo
    if (event.target !== event.currentTarget || isShortcut) return;
    const [arrow, factor] = [ARROWS[event.key], ZOOM_KEYS[event.key]];
    const act =
      (arrow && (() => viewport.panBy(times([-arrow[0], arrow[1]], PAN_STEP)))) ??
      (factor && (() => viewport.zoomBy(factor))) ??
      { " ": () => (state.hasSpace = true), 0: viewport.fit }[event.key];
    if (!tool.key?.(event)) {
      if (!act) return;
      act();
    }
    event.preventDefault();
    event.stopPropagation();
  }

  useEffect(() => {
    const letGo = () => (state.hasSpace = false);
    addEventListener("keyup", letGo);
    return () => removeEventListener("keyup", letGo);
  }, []);

  return html`
    <div
      ref=${viewport.ref}
      class=${`surface ${look}`}
      role="application"
      aria-label=${label}
      tabindex="0"
      onKeyDown=${key}
    >
      ${under}
      <svg
        class="drawing"
        onPointerDown=${press}
        onPointerMove=${move}
        onPointerUp=${release}
        onPointerCancel=${release}
        onPointerLeave=${() => tool.hover?.(null)}
        onWheel=${wheel}
        onContextMenu=${(event) => event.preventDefault()}
      >
        ${viewport.size && children}
      </svg>
      <${ZoomButtons} look="floating" showAll="Show all" onZoom=${viewport.zoomBy} onShowAll=${viewport.fit} />
    </div>
  `;
}
