// Small things that are drawn in pixels, whatever the zoom.

import { html } from "../../vendor/preact-htm.js";
import { isArea, ringsOf } from "../model/geometry.js";

export const pathThrough = (points, isClosed = false) => `M${points.join(" ")}${isClosed ? "Z" : "h0"}`;

export const pathOf = (geometry, move) =>
  ringsOf(geometry)
    .map((points) => pathThrough(points.map(move), isArea(geometry)))
    .join("");

export const Label = ({ at: [x, y], look = "", children }) =>
  html`<text class=${`label ${look}`} x=${x} y=${y}>${children}</text>`;

/** Something to drag, which a press reports as `handle`. It is larger to the finger than to the eye. */
export const Handle = ({ at, handle, look = "", radius = 5, children }) => html`
  <g class=${`handle ${look}`} transform=${`translate(${at})`} data-handle=${handle && JSON.stringify(handle)}>
    <circle class="grip" r=${radius + 7} /><circle r=${radius} />${children}
  </g>
`;

export const Numbered = ({ number, ...handle }) => html`
  <${Handle} radius=${4} ...${handle}><${Label} at=${[12, -12]}>${number}<//><//>
`;

/** What a point has snapped to, and lines up with. */
export function SnapMark({ snapped, toScreen }) {
  if (!snapped) return null;
  const at = toScreen(snapped.point);
  return html`
    ${snapped.guides.map((guide) => html`<path class="guide" d=${pathThrough([toScreen(guide), at])} />`)}
    <path class="snap" transform=${`translate(${at})`} d=${SNAP_SIGNS[snapped.to] ?? "M-7 0H7M0-7V7"} />
  `;
}

const SNAP_SIGNS = { corner: "M-7-7H7V7H-7Z", edge: "M0-8L8 0 0 8-8 0Z" };
