// The layer that rings the place of each alert.

import { html } from "../vendor/preact-htm.js";
import { capitalised } from "../format.js";
import { SeverityIcon } from "../panels/alerts.js";

const SMALLEST_RADIUS_PX = 18;
const TAG_PX = 30; // the room that a ring's tag needs above it

export function AlertMarks({ alerts, storey, view, selected, onAlert }) {
  const here = alerts.filter(({ place }) => place?.storey === storey.id);
  return html`
    <div class="layer">
      ${here.toReversed().map((alert) => {
        const width = 2 * Math.max(alert.extent * view.scale, SMALLEST_RADIUS_PX);
        const style = { left: view.x(alert.place.x), top: view.y(alert.place.y), width };
        const chosen = selected.alert === alert.id;
        const tagBelow = style.top - width / 2 < TAG_PX;
        return html`
          <div key=${alert.id} class=${`ring ${alert.severity} ${chosen ? "selected" : ""}`} style=${style}>
            <button class=${tagBelow ? "below" : ""} aria-pressed=${chosen} onClick=${() => onAlert(alert)}>
              <${SeverityIcon} severity=${alert.severity} /> ${capitalised(alert.kind)}
            </button>
          </div>
        `;
      })}
    </div>
  `;
}
