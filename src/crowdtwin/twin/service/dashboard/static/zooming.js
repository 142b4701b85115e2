// What the plan and the set-up page's drawing share of zooming, so that both feel the same.

import { html } from "./vendor/preact-htm.js";
import { Icon } from "./panels/parts/icons.js";

const ZOOM_STEP = 1.5;
const WHEEL_DOUBLING = { 0: 350, 1: 9, 2: 1 }; // pixels, lines or pages that double the scale
const PINCH_GAIN = 4; // a touchpad's pinch comes as small turns of the wheel, with the control key

/** The factor by which each key zooms. */
export const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

export const wheelFactor = ({ deltaY, deltaMode, ctrlKey }) =>
  2 ** ((-deltaY * (ctrlKey ? PINCH_GAIN : 1)) / WHEEL_DOUBLING[deltaMode]);

/** Where in the element an event happened. */
export function pixelIn(element, { clientX, clientY }) {
  const { left, top } = element.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

/** `showAll` is the third button's name. While `isWidest`, only zooming in is offered. */
export function ZoomButtons({ look = "", showAll, isWidest, onZoom, onShowAll }) {
  const button = (name, icon, onClick, disabled) => html`
    <button aria-label=${name} title=${name} disabled=${disabled} onClick=${onClick}><${Icon} name=${icon} /></button>
  `;
  return html`
    <div class=${`zoom ${look}`}>
      ${button("Zoom in", "plus", () => onZoom(ZOOM_STEP))}
      ${button("Zoom out", "minus", () => onZoom(1 / ZOOM_STEP), isWidest)}
      ${button(showAll, "frame", onShowAll, isWidest)}
    </div>
  `;
}
