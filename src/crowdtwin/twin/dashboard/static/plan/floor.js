// The layer with the building: floor, walls, zones, doors, and the ways between storeys.

import { html, useMemo } from "../vendor/preact-htm.js";
import { isOn } from "./places.js";

const HATCH_PX = 9;

export function Floor({ plan, storey, view, state, selected }) {
  const here = (...kinds) => plan.features.filter((f) => kinds.includes(f.kind) && isOn(f, storey));
  const closed = ({ id }) => (state.doors[id] === "closed" ? "closed" : "");
  const hatch = HATCH_PX / view.scale;

  const draw = () => html`
    <svg class="layer" aria-hidden="true">
      <g transform=${view.transform} fill-rule="evenodd">
        <pattern id="hatch" width=${hatch} height=${hatch} patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
          <rect class="hatch" width=${hatch / 6} height=${hatch} />
        </pattern>
        <clipPath id="walkable"><path d=${storey.walkable} clip-rule="evenodd" /></clipPath>
        <path class="solid" d=${storey.outline} />
        <g clip-path="url(#walkable)">
          <path class="ground" d=${storey.walkable} />
          ${here("coverage").length > 0 && html`<path fill="url(#hatch)" d=${storey.walkable} />`}
          ${here("coverage").map(({ path }) => html`<path class="ground" d=${path} />`)}
          ${here("zone").map(
            ({ id, path }) => html`<path class=${`area ${selected.zone === id ? "selected" : ""}`} d=${path} />`,
          )}
        </g>
        <path class="wall" d=${storey.walkable} />
        ${here("link", "stairs", "escalator").map(
          (f) => html`<path class=${`way ${closed(f)}`} d=${f.path} stroke-width=${f.width} />`,
        )}
        ${here("door", "line", "service", "lift").map(
          (f) => html`
            <path
              class=${`${f.kind} ${f.is_area ? "" : "thin"} ${closed(f)}`}
              d=${f.path}
              clip-path=${f.from_zone && "url(#walkable)"}
            />
          `,
        )}
      </g>
    </svg>
  `;
  return useMemo(draw, [plan, storey, view, selected, JSON.stringify(state.doors)]);
}
