// The layer that takes clicks on zones and doors. Tab stops once at each kind, and the arrow keys go through it.

import { html, useMemo, useRef, useState } from "../vendor/preact-htm.js";
import { nameOfFeature } from "../feed/names.js";
import { CLOSABLE, featuresOn } from "./places.js";

const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export function Targets({ plan, storey, view, camera, selected, onDoor, onZone }) {
  // A zone inside another lies above it, so that both can be clicked.
  const zones = useMemo(() => featuresOn(plan, storey, "zone").sort((a, b) => extent(b) - extent(a)), [plan, storey]);
  const doors = useMemo(() => featuresOn(plan, storey, ...CLOSABLE), [plan, storey]);
  return html`
    <svg class="layer targets">
      <g transform=${view.transform} fill-rule="evenodd">
        <${Group} kind="Zone" features=${zones} chosen=${selected.zone} onPick=${onZone} camera=${camera} />
        <${Group} kind="Door" features=${doors} chosen=${selected.door} onPick=${onDoor} camera=${camera} />
      </g>
    </svg>
  `;
}

const extent = ({ bounds: [left, bottom, right, top] }) => (right - left) * (top - bottom);

/** Calls `onPick(id, { x, y })` with the place in the window. */
function Group({ kind, features, chosen, ...handlers }) {
  const [stop, setStop] = useState(0);
  const latest = useRef();
  latest.current = handlers;

  function press(event, at) {
    const { left, top, width, height } = event.target.getBoundingClientRect();
    const [siblings, step] = [[...event.target.parentNode.children], STEPS[event.key]];
    if (step) siblings.at((at + step) % siblings.length).focus({ preventScroll: true });
    else if (["Enter", " "].includes(event.key)) pick(at, left + width / 2, top + height / 2);
    else return;
    event.preventDefault();
  }

  function pick(at, x, y) {
    setStop(at);
    latest.current.onPick?.(features[at].id, { x, y });
  }

  function follow({ target }, at) {
    setStop(at);
    if (target.matches(":focus-visible")) latest.current.camera.reveal(features[at].middle);
  }

  const draw = () => html`
    <g role="toolbar" aria-label=${`${kind}s on the plan`} clip-path=${kind === "Zone" && "url(#walkable)"}>
      ${features.map(
        ({ id, path, width }, at) => html`
          <path
            key=${id}
            class=${`target-${kind.toLowerCase()} ${width ? "wide" : ""}`}
            d=${path}
            stroke-width=${width}
            role="button"
            tabindex=${at === Math.min(stop, features.length - 1) ? 0 : -1}
            aria-label=${`${kind} ${nameOfFeature(features[at])}`}
            aria-pressed=${id === chosen}
            onClick=${({ clientX, clientY }) => pick(at, clientX, clientY)}
            onKeyDown=${(event) => press(event, at)}
            onfocusin=${(event) => follow(event, at)}
          >
            <title>${nameOfFeature(features[at])}</title>
          </path>
        `,
      )}
    </g>
  `;
  return useMemo(() => features.length > 0 && draw(), [features, chosen, stop]);
}
