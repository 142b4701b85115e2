// The entries of the plan's legend.

import { html } from "../vendor/preact-htm.js";

/** One of symbols.js, and what it means. */
export function Key({ symbol: { shape, ink, hollow }, children }) {
  const style = { color: `var(--${ink})` };
  return html`
    <li>
      <svg class=${`symbol ${hollow ? "open" : ""}`} viewBox="-16 -16 32 32" style=${style} aria-hidden="true">
        <path d=${shape} />
      </svg>
      <span>${children}</span>
    </li>
  `;
}

/** A patch of floor as the style sheet draws it, and what it means. */
export const Swatch = ({ name, children }) => html`<li><i class=${`swatch ${name}`}></i> ${children}</li>`;
