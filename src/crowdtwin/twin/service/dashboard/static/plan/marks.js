// The layer that rings the place of each alert. The tag of one that is off the screen stays at its edge.

import { html } from "../vendor/preact-htm.js";
import { capitalised } from "../format.js";
import { SeverityIcon } from "../panels/alerts/severity.js";
import { rem } from "./canvas.js";

const SMALLEST_RADIUS_PX = 18;
const TAG_REM = [4.5, 1.2]; // from a tag's middle to the screen's edge, at least

export function AlertMarks({ marks, storey, view, selected, onAlert }) {
  const [roomX, roomY] = TAG_REM.map((room) => room * rem());
  const inside = (value, room, length) => Math.min(Math.max(value, room), length - room);
  const here = marks.filter(({ place }) => place?.storey === storey.id);
  return html`
    <div class="layer">
      ${here.toReversed().map((alert) => {
        const radius = Math.max((alert.extent ?? 0) * view.scale, SMALLEST_RADIUS_PX);
        const [left, top] = [view.x(alert.place.x), view.y(alert.place.y)];
        const edge = top - radius < roomY ? top + radius : top - radius;
        const tag = { left: inside(left, roomX, view.width), top: inside(edge, roomY, view.height) };
        const chosen = selected.alert === alert.id;
        const look = `${alert.severity} ${chosen ? "selected" : ""} ${alert.over ? "over" : ""}`;
        return html`
          <div key=${alert.id} class=${`alert-mark ${look}`}>
            <div class="ring" style=${{ left, top, width: 2 * radius }}></div>
            <button style=${tag} aria-pressed=${chosen} onClick=${() => onAlert(alert)}>
              <${SeverityIcon} severity=${alert.severity} /> ${capitalised(alert.kind)}
            </button>
          </div>
        `;
      })}
    </div>
  `;
}
