// The layer that rings the place of each alert. The tag of one that is off the screen stays at its edge.

import { html } from "../vendor/preact-htm.js";
import { capitalised } from "../format.js";
import { SeverityIcon } from "../panels/alerts/severity.js";
import { rem } from "./canvas.js";
import { touch } from "./labels.js";

const SMALLEST_RADIUS_PX = 18;
const TAG_REM = { letter: 0.55, rest: 3, height: 1.8 };
const MAX_ROWS = 4; // by which a tag may stand off its ring

export function AlertMarks({ marks, labels, storey, view, selected, onAlert }) {
  const taken = [...labels];
  const rings = marks
    .filter(({ place }) => place?.storey === storey.id)
    .map((alert) => {
      const radius = Math.max((alert.extent ?? 0) * view.scale, SMALLEST_RADIUS_PX);
      const ring = { alert, radius, left: view.x(alert.place.x), top: view.y(alert.place.y) };
      const spots = spotsFor(ring, view);
      taken.push(spots.find((spot) => !taken.some((other) => touch(spot, other))) ?? spots[0]);
      return { ...ring, tag: taken.at(-1) };
    });
  return html`
    <div class="layer">
      ${rings.toReversed().map(({ alert, radius, left, top, tag }) => {
        const chosen = selected.alert === alert.id;
        const look = `${alert.severity} ${chosen ? "selected" : ""} ${alert.over ? "over" : ""}`;
        return html`
          <div key=${alert.id} class=${`alert-mark ${look}`}>
            <div class="ring" style=${{ left, top, width: 2 * radius }}></div>
            <button style=${{ left: tag.x, top: tag.y }} aria-pressed=${chosen} onClick=${() => onAlert(alert)}>
              <${SeverityIcon} severity=${alert.severity} /> ${capitalised(alert.kind)}
            </button>
          </div>
        `;
      })}
    </div>
  `;
}

/** Where a ring's tag may stand, the best first: above it, below it, beside it, and then further off. */
function spotsFor({ alert, radius, left, top }, view) {
  const width = (TAG_REM.letter * alert.kind.length + TAG_REM.rest) * rem();
  const height = TAG_REM.height * rem();
  const inside = (value, size, length) => Math.min(Math.max(value, size / 2), length - size / 2);
  const row = (off) => [
    [0, -radius - off * height],
    [0, radius + off * height],
    [radius + width / 2, -off * height],
    [-radius - width / 2, off * height],
  ];
  return Array.from({ length: MAX_ROWS }, (_, off) => row(off))
    .flat()
    .map(([right, down]) => ({
      x: inside(left + right, width, view.width),
      y: inside(top + down, height, view.height),
      width,
      height,
    }));
}
