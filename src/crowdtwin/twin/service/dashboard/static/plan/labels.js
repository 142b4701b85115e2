// The layer with the names of things, and the scale bar. A name that does not fit is left out, and a zone then shows its count alone.

import { html } from "../vendor/preact-htm.js";
import { nameOfFeature } from "../feed/names.js";
import { headCount } from "../format.js";
import { rem } from "./canvas.js";
import { supposed } from "./floor.js";
import { CLOSABLE, isOn } from "./places.js";

const SCALE_BAR_PX = 120; // at most
const DETAIL_FROM = 10; // pixels a metre, below which only zones and what is amiss are named
const MOST_LABELS = 150;
const ONE_WAY = { in_only: "· in", out_only: "· out" };

export function Labels({ view, labels }) {
  const metres = roundDown(SCALE_BAR_PX / view.scale);
  return html`
    <div class="layer" aria-hidden="true">
      ${labels.map(
        ({ look, text, figure, x, y }) => html`
          <span class=${`label ${look}`} style=${{ left: x, top: y }}>${text} ${figure && html`<b>${figure}</b>`}</span>
        `,
      )}
      <span class="scale-bar" style=${{ width: metres * view.scale }}>${metres} m</span>
    </div>
  `;
}

/** Each with its middle and its rough size in pixels. */
export function labelsOf({ plan, storey, view, scene, counts, sight, layers, whatIf }) {
  const named = plan.features.filter((feature) => feature.id && isOn(feature, storey));
  const [zones, details] = [[], []];
  const amiss = sight.silent
    .filter(({ source }) => source)
    .map((area) => ({ feature: area, look: "of-silence", text: `${area.source} is silent:`, figure: "unknown" }));
  for (const feature of named) {
    const { id, kind } = feature;
    const name = nameOfFeature(feature);
    const [state, edit] = CLOSABLE.includes(kind) || kind === "service" ? [scene.doors[id], supposed(whatIf, id)] : [];
    if (edit) amiss.push({ feature, look: "of-what-if", text: `what if ${name}`, figure: edit });
    else if (state === "closed") amiss.push({ feature, look: "of-closure", text: name, figure: "closed" });
    else if (kind === "zone") zones.push({ feature, look: "of-zone", text: name, figure: headCount(counts.get(id)) });
    else if (kind !== "coverage")
      details.push({ feature, look: `of-${kind}`, text: `${name} ${ONE_WAY[state] ?? ""}`.trim() });
  }
  const sources = sight.live
    .filter(({ source }) => source && layers.coverage)
    .map((area) => ({ feature: area, look: "of-coverage", text: area.source }));
  const size = rem();
  const labels = [...amiss, ...zones, ...sources, ...(view.scale < DETAIL_FROM ? [] : details)]
    .map((label) => placed(label, view, size) ?? (label.look === "of-zone" && placed({ ...label, text: "" }, view, size)))
    .filter(Boolean);
  return withoutOverlaps(labels.slice(0, MOST_LABELS));
}

/** With its middle and its rough size in pixels; null if it is off the screen, or larger than what it names. */
function placed(label, view, size) {
  const { feature, text, figure = "" } = label;
  const isZone = feature.kind === "zone";
  const [width, height] = [0.47 * size * (text.length + (isZone ? 4 : figure.length + 1)), 1.2 * size];
  if (isZone || feature.kind === "obstacle") {
    const [left, bottom, right, top] = feature.bounds;
    if (width > (right - left) * view.scale || height > (top - bottom) * view.scale) return null;
  }
  const [x, y] = isZone ? feature.top : feature.middle;
  if (!view.shows(view.x(x), view.y(y), 0)) return null;
  const inside = Math.min(Math.max(view.x(x), width / 2), view.width - width / 2);
  // A zone's label hangs from its upper edge, and that of stairs stands clear of those who use them.
  const drop = isZone ? 0.7 * height : feature.to_storey ? -(feature.width * view.scale + height) / 2 : 0;
  return { ...label, width, height, x: inside, y: view.y(y) + drop };
}

export const touch = (a, b) =>
  2 * Math.abs(a.y - b.y) < a.height + b.height && 2 * Math.abs(a.x - b.x) < a.width + b.width;

function withoutOverlaps(labels) {
  return labels.reduce((kept, next) => (kept.some((other) => touch(next, other)) ? kept : [...kept, next]), []);
}

/** To 1, 2 or 5 times a power of ten. */
function roundDown(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [5, 2, 1].find((digit) => digit * power <= number);
}
