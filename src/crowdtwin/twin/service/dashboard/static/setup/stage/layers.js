// The draft as it is drawn on the plan.

import { html, useMemo } from "../../vendor/preact-htm.js";
import { headCount } from "../../format.js";
import { UNSCALED_WIDTH, drawnOn } from "../model/draft.js";
import * as plane from "../model/geometry.js";
import { pictureAddress } from "../model/live.js";
import { wayIn } from "../model/sides.js";
import { metres, sentence } from "../tools.js";
import { Label, pathOf } from "./marks.js";

const { anchorOf, boundsOf, isArea, isWithin, minus, plus } = plane;

const FROM_BELOW = ["floor", "terrain", "lighting", "coverage", "zone", "obstacle"];
const MOST_LABELS = 300;
const SMALLEST_NAMED = 14; // px
const LETTER = 7; // px, about
const LINE = 17; // px
const FINEST_GRID = 28; // px

const depth = (shape) => (FROM_BELOW.indexOf(shape.kind) + 1 || FROM_BELOW.length + 1) - 1;

/** A picture's outline on the plan. */
export function frameOf(backdrop, aspect) {
  const width = backdrop.width ?? UNSCALED_WIDTH;
  const corners = plane.corners([0, 0], [width, width * (aspect ?? 1)]);
  return plane.polygon(corners.map((corner) => plane.placed(corner, backdrop)));
}

export function Backdrop({ backdrop, aspect, viewport }) {
  const width = (backdrop.width ?? UNSCALED_WIDTH) * viewport.scale;
  const transform = `translate(${viewport.toScreen([backdrop.x, backdrop.y])}) rotate(${-backdrop.turn})`;
  const size = { width, height: width * aspect, y: -width * aspect };
  return (
    aspect && html`<image class="backdrop" href=${pictureAddress(backdrop.image)} transform=${transform} ...${size} />`
  );
}

const gridStep = (least) =>
  [1, 2, 5, 10].map((step) => step * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);

export function Grid({ viewport: { scale, size, toScreen, toWorld } }) {
  const step = gridStep(FINEST_GRID / scale);
  const first = toScreen(toWorld([0, 0]).map((value) => Math.floor(value / step) * step));
  const every = (from, length) =>
    Array.from({ length: length / (step * scale) + 2 }, (_, at) => from + at * step * scale);
  const lines = [
    ...every(first[0], size.width).map((x) => `M${x} 0V${size.height}`),
    ...every(first[1], size.height).map((y) => `M0 ${y}H${size.width}`),
  ];
  return html`<path class="grid" d=${lines.join("")} />`;
}

export function ScaleBar({ viewport: { scale, size } }) {
  const length = gridStep((2.5 * FINEST_GRID) / scale);
  return html`
    <g transform=${`translate(16 ${size.height - 16})`}>
      <path class="scale-bar" d=${`M0-5V0H${length * scale}V-5`} />
      <${Label} at=${[(length * scale) / 2, -12]}>${metres(length)}<//>
    </g>
  `;
}

/** Paths are relative to a point among them: browsers draw in single precision, too coarse for a national grid. */
export function Shapes({ editor: { draft, storey, faults }, viewport }) {
  const paths = useMemo(() => new WeakMap(), []);
  const first = draft.shapes.find((shape) => shape.geometry);
  const origin = useMemo(() => (first ? anchorOf(first.geometry) : [0, 0]), [Boolean(first)]);
  const drawn = useMemo(() => {
    const path = ({ key, geometry }, look) => {
      if (paths.get(geometry)?.origin !== origin)
        paths.set(geometry, { origin, d: pathOf(geometry, (point) => minus(point, origin)) });
      return html`<path
        key=${key}
        class=${`shape ${isArea(geometry) ? "area" : "stroke"} is-${look}`}
        d=${paths.get(geometry).d}
      />`;
    };
    const neighbour = draft.storeys[Math.abs(draft.storeys.indexOf(storey) - 1)];
    const ghosts = drawnOn(draft, neighbour).filter((shape) => shape.kind === "floor");
    const arriving = draft.shapes.filter(
      (shape) => shape.storey !== storey && [shape.to_storey, ...(shape.to_storeys ?? [])].includes(storey),
    );
    const own = drawnOn(draft, storey).sort((a, b) => depth(a) - depth(b));
    return html`<g>
      ${[...ghosts, ...arriving].map((shape) => path(shape, "ghost"))}
      ${own.map((shape) => path(shape, `${shape.kind} ${faults.get(shape.key) ?? ""}`))}
    </g>`;
  }, [draft.shapes, draft.storeys, storey, faults, origin]);
  return html`<g transform=${`translate(${viewport.toScreen(origin)}) scale(${viewport.scale} ${-viewport.scale})`}
    >${drawn}</g
  >`;
}

/** Names where there is room for them, the way in through each door, and what is wrong, at its shape. */
export function Notes({ editor: { draft, storey, heard, findings, selected }, viewport }) {
  const { toScreen, scale, size } = viewport;
  const shapes = useMemo(() => drawnOn(draft, storey), [draft.shapes, storey]);
  const ways = useMemo(() => new Map(), [shapes]);
  const wayOf = (door) => (ways.has(door) ? ways : ways.set(door, wayIn(door, shapes))).get(door);
  const placeOf = (shape) => toScreen(anchorOf(shape.geometry));
  const isLegible = ({ geometry, key }) => {
    const [left, bottom, right, top] = boundsOf(geometry);
    const extent = Math.max(right - left, top - bottom) * scale;
    return key === selected || geometry.type === "Point" || extent >= SMALLEST_NAMED;
  };
  const isInView = (shape) => isWithin(placeOf(shape), [0, 0, size.width, size.height]);
  const named = shapes.filter((shape) => shape.id && isInView(shape) && isLegible(shape));
  const taken = [];
  function label(shape, wanted, lines) {
    const half = [(Math.max(...lines.map((line) => line.length)) * LETTER) / 2, (lines.length * LINE) / 2];
    const at = [Math.min(Math.max(wanted[0], half[0]), size.width - half[0]), wanted[1]];
    const [left, , right] = boundsOf(shape.geometry);
    const overlaps = ([other, reach]) =>
      [0, 1].every((axis) => Math.abs(other[axis] - at[axis]) < reach[axis] + half[axis]);
    if (taken.some(overlaps) || (shape.kind === "zone" && (right - left) * scale < 2 * half[0])) return null;
    taken.push([at, half]);
    const rowAt = (row) => plus(at, [0, (row - (lines.length - 1) / 2) * LINE]);
    return lines.map(
      (line, row) => html`<${Label} at=${rowAt(row)} look=${row ? "detail" : `of-${shape.kind}`}>${line}<//>`,
    );
  }
  function note(shape) {
    const at = placeOf(shape);
    if (shape.kind === "zone") return label(shape, at, [shape.id, occupancy(shape, heard)].filter(Boolean));
    if (shape.kind === "coverage") return label(shape, plus(at, [0, 2 * LINE]), [`seen by ${shape.id}`]);
    const way = shape.kind === "door" && wayOf(shape);
    if (!way) return label(shape, plus(at, [0, isArea(shape.geometry) ? 0 : -LINE]), [shape.id]);
    const beside = (gap) =>
      plus(at, [way[0] * (gap + (Math.sign(gap) * (shape.id.length * LETTER)) / 2), -way[1] * 1.4 * gap]);
    const hasRoomOutside = isWithin(beside(-12), [0, 0, size.width, size.height], (-shape.id.length * LETTER) / 2);
    const isFresh = heard.doors[shape.id]?.ago < 2;
    return [
      html`<path
        class=${`way-in ${isFresh ? "fresh" : ""}`}
        transform=${`translate(${at}) rotate(${-plane.bearing(way)})`}
        d="M5-6L14 0 5 6Z"
      />`,
      label(shape, beside(hasRoomOutside ? -12 : 20), [shape.id]),
    ];
  }
  const rank = (shape) => (shape.key === selected ? 0 : shape.kind === "zone" ? 1 : 2);
  const faulty = findings.flatMap((finding) =>
    shapes.filter((shape) => shape.key === finding.key).map((shape) => [finding, shape]),
  );
  return html`
    <g
      >${named
        .sort((a, b) => rank(a) - rank(b))
        .slice(0, MOST_LABELS)
        .map(note)}</g
    >
    ${faulty.map(
      ([finding, shape]) => html`
        <g
          class=${`flag ${finding.severity}`}
          data-handle=${JSON.stringify({ part: shape.key })}
          transform=${`translate(${toScreen(plane.ringsOf(shape.geometry)[0][0])})`}
        >
          <title>${sentence(finding.cause)}</title>
          <path d="M0-4L-7-14A10 10 0 117-14Z" /><text y="-20">${finding.severity === "mistake" ? "!" : "?"}</text>
        </g>
      `,
    )}
  `;
}

function occupancy({ id, capacity }, heard) {
  const count = heard.zones[id];
  return (count != null || capacity) && `${headCount(count)}${capacity ? ` / ${headCount(capacity)}` : ""}`;
}
