// The layers with what the sensors see. What a silent one used to see is always marked: it is unknown, not empty.

import { html } from "../vendor/preact-htm.js";
import { Hatch } from "./floor.js";
import { Swatch } from "./legend.js";

/** `{ live, silent, unclaimed }`: the drawn areas of a storey with their source, and `{ path }` for learned cells. */
export function sightOn(plan, storey, coverage) {
  if (!coverage) return { live: [], silent: [], unclaimed: [] };
  const drawn = plan.features
    .filter(({ kind }) => kind === "coverage")
    .map((area, at) => ({ ...area, ...coverage.drawn[at] }))
    .filter((area) => area.storey === storey.id);
  const learned = (paths) => (paths[storey.index] ? [{ path: paths[storey.index] }] : []);
  return {
    live: [...drawn.filter(({ live }) => live), ...learned(coverage.live)],
    silent: [...drawn.filter(({ live, source }) => !live && source != null), ...learned(coverage.lost)],
    unclaimed: drawn.filter(({ source }) => source == null),
  };
}

export function Coverage({ view, sight }) {
  return html`
    <svg class="layer coverage" role="img" aria-label="Coverage">
      <g transform=${view.transform} clip-path="url(#walkable)" fill-rule="evenodd">
        ${sight.live.map(({ path, kind }) => html`<path class=${kind ? "drawn" : "learned"} d=${path} />`)}
        ${sight.unclaimed.map(({ path }) => html`<path class="unclaimed" d=${path} />`)}
      </g>
    </svg>
  `;
}

export function CoverageKey({ sight }) {
  const has = (drawn) => sight.live.some(({ kind }) => Boolean(kind) === drawn);
  return html`
    ${has(true) && html`<${Swatch} name="drawn">in view, as drawn<//>`}
    ${has(false) && html`<${Swatch} name="learned">in view, learned from tracks<//>`}
    ${sight.unclaimed.length > 0 && html`<${Swatch} name="unclaimed">drawn, no tracks yet<//>`}
    ${sight.live.length === 0 && html`<li>nothing is in view</li>`}
  `;
}

export function BlindSpots({ storey, view, sight }) {
  if (!sight.silent.length) return null;
  return html`
    <svg class="layer blind" role="img" aria-label="Unknown areas">
      <g transform=${view.transform} fill-rule="evenodd">
        <${Hatch} id="blind-hatch" view=${view} angle="-45" />
        <mask id="blind">
          ${sight.silent.map(({ path }) => html`<path fill="white" d=${path} />`)}
          ${sight.live.map(({ path }) => html`<path fill="black" d=${path} />`)}
        </mask>
        <g mask="url(#blind)">
          <path class="veil" d=${storey.walkable} />
          <path fill="url(#blind-hatch)" d=${storey.walkable} />
        </g>
      </g>
    </svg>
  `;
}
