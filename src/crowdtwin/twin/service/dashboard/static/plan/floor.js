// The layers with the building: its floor below the others, and its walls and doors above them.

import { html, useEffect, useMemo, useState } from "../vendor/preact-htm.js";
import { measureInWords } from "../panels/tools/measures.js";
import { address, get } from "../feed/api.js";
import { featuresOn } from "./places.js";

const HATCH_PX = 9;

/** A pattern of stripes that are as far apart at any zoom. */
export function Hatch({ id, view, angle }) {
  const side = HATCH_PX / view.scale;
  return html`
    <pattern id=${id} width=${side} height=${side} patternUnits="userSpaceOnUse" patternTransform=${`rotate(${angle})`}>
      <rect class="hatch" width=${side / 6} height=${side} />
    </pattern>
  `;
}

/** The pictures of the site's plan. The plan is whole without them. */
export function useBackdrops(site) {
  const [backdrops, setBackdrops] = useState([]);
  useEffect(() => {
    if (site.plan.has_backdrops) get("api/backdrops").then(setBackdrops, () => setBackdrops([]));
  }, [site]);
  return backdrops;
}

export function Floor({ plan, storey, view, pictures }) {
  const shapes = useMemo(() => {
    const covered = featuresOn(plan, storey, "coverage");
    return html`
      <clipPath id="walkable"><path d=${storey.walkable} clip-rule="evenodd" /></clipPath>
      <path class="solid" d=${storey.outline} />
      <g clip-path="url(#walkable)">
        <path class="ground" d=${storey.walkable} />
        ${covered.length > 0 && html`<path fill="url(#hatch)" d=${storey.walkable} />`}
        ${covered.map(({ path }) => html`<path class="ground" d=${path} />`)}
      </g>
    `;
  }, [plan, storey]);
  return html`
    <svg class="layer" aria-hidden="true">
      <g transform=${view.transform} fill-rule="evenodd">
        <${Hatch} id="hatch" view=${view} angle="45" />
        ${shapes}
        ${pictures.map(
          ({ url, x, y, width, height, turn }) => html`
            <image
              class="backdrop"
              href=${address(url)}
              transform=${`translate(${x} ${-y}) rotate(${-turn})`}
              y=${-height}
              width=${width}
              height=${height}
              preserveAspectRatio="none"
            />
          `,
        )}
      </g>
    </svg>
  `;
}

export function Walls({ plan, storey, view, scene: { doors }, selected, whatIf }) {
  const shapes = useMemo(() => {
    const here = (...kinds) => featuresOn(plan, storey, ...kinds);
    const look = ({ id }) => `${doors[id] === "closed" ? "closed" : ""} ${supposed(whatIf, id) ? "supposed" : ""}`;
    return html`
      <g clip-path="url(#walkable)">
        ${here("zone").map(
          ({ id, path }) => html`<path class=${`area ${selected.zone === id ? "selected" : ""}`} d=${path} />`,
        )}
      </g>
      <path class="wall" d=${storey.walkable} />
      ${here("link", "stairs", "escalator").map(
        (f) => html`<path class=${`way ${look(f)}`} d=${f.path} stroke-width=${f.width} />`,
      )}
      ${here("door", "line", "service", "lift").map(
        (f) => html`
          <path
            class=${`${f.kind} ${f.is_area ? "" : "thin"} ${look(f)}`}
            d=${f.path}
            clip-path=${f.from_zone && "url(#walkable)"}
          />
        `,
      )}
    `;
  }, [plan, storey, selected.zone, JSON.stringify([doors, whatIf])]);
  return html`
    <svg class="layer" aria-hidden="true"><g transform=${view.transform} fill-rule="evenodd">${shapes}</g></svg>
  `;
}

/** What a what-if supposes of a door, in a few words; empty if nothing. */
export function supposed(whatIf, id) {
  const arrivals = (whatIf?.surges ?? []).reduce((sum, { door, people }) => sum + (door === id ? people : 0), 0);
  const edits = [
    whatIf?.closed?.includes(id) && "closed",
    whatIf?.opened?.includes(id) && "open",
    arrivals && `+${arrivals}`,
    ...(whatIf?.measures ?? []).filter(({ at }) => at === id).map(measureInWords),
  ];
  return edits.filter(Boolean).join(", ");
}
