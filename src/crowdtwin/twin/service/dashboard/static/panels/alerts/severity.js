import { html } from "../../vendor/preact-htm.js";

/** Severity has a shape as well as a colour: an octagon is critical and a triangle a warning. */
export function SeverityIcon({ severity, ...placement }) {
  const outline = severity === "critical" ? "M7 1h10l6 6v10l-6 6H7l-6-6V7z" : "M12 1l12 21H0z";
  return html`
    <svg class=${`severity-icon ${severity}`} viewBox="-1 -1 26 26" role="img" aria-label=${severity} ...${placement}>
      <path d=${outline} />
      <path class="mark" d=${severity === "critical" ? "M12 6v7m0 4.5v.1" : "M12 9v5m0 4v.1"} />
    </svg>
  `;
}
