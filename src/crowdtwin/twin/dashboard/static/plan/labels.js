// The layer with the names of things, and the scale bar. A name that does not fit is left out.

import { html } from "../vendor/preact-htm.js";
import { headCount } from "../format.js";
import { isOn } from "./places.js";

const SCALE_BAR_PX = 120; // at most
const DETAIL_FROM = 12; // pixels a metre, below which only zones are named

export function Labels({ plan, storey, view, state }) {
  const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const counts = new Map(state.zones.map(({ zone, count }) => [zone, headCount(count)]));
  const named = plan.features.filter((feature) => feature.id && isOn(feature, storey));
  const zones = named.filter(({ kind }) => kind === "zone");
  const details = view.scale < DETAIL_FROM ? [] : named.filter(({ kind }) => !["zone", "coverage"].includes(kind));
  const labels = [...zones, ...details].map((feature) => label(feature, view, rem)).filter(Boolean);
  const metres = roundDown(SCALE_BAR_PX / view.scale);
  return html`
    <div class="layer" aria-hidden="true">
      ${withoutOverlaps(labels).map(
        ({ feature: { id, kind }, x, y }) => html`
          <span class=${`label of-${kind}`} style=${{ left: x, top: y }}>
            ${id} ${kind === "zone" && html`<b>${counts.get(id)}</b>`}
          </span>
        `,
      )}
      <span class="scale-bar" style=${{ width: metres * view.scale }}>${metres} m</span>
    </div>
  `;
}

/** The middle and the rough size of a feature's label, in pixels. */
function label(feature, view, rem) {
  const isZone = feature.kind === "zone";
  const [width, height] = [0.5 * rem * (feature.id.length + (isZone ? 4 : 0)), 1.2 * rem];
  if (isZone || feature.kind === "obstacle") {
    const [left, bottom, right, top] = feature.bounds;
    if (width > (right - left) * view.scale || height > (top - bottom) * view.scale) return null;
  }
  const [x, y] = isZone ? feature.top : feature.middle;
  const inside = Math.min(Math.max(view.x(x), width / 2), view.width - width / 2);
  // A zone's label hangs from its upper edge, and that of stairs stands clear of those who use them.
  const drop = isZone ? 0.7 * height : feature.to_storey ? -(feature.width * view.scale + height) / 2 : 0;
  return { feature, width, height, x: inside, y: view.y(y) + drop };
}

function withoutOverlaps(labels) {
  const touch = (a, b) => Math.abs(a.y - b.y) < a.height && 2 * Math.abs(a.x - b.x) < a.width + b.width;
  return labels.reduce((kept, next) => (kept.some((other) => touch(next, other)) ? kept : [...kept, next]), []);
}

/** To 1, 2 or 5 times a power of ten. */
function roundDown(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [5, 2, 1].find((digit) => digit * power <= number);
}
