// The plan's buttons: storeys, layers and zoom.

import { html, useState } from "../vendor/preact-htm.js";
import { capitalised, storeyName } from "../format.js";
import { SeverityIcon } from "../panels/alerts/severity.js";
import { ZOOM_STEP } from "./gestures.js";

const RIVALS = { flow: "forces", forces: "flow" }; // two kinds of arrow at once could not be told apart
const STORED_AS = "crowdtwin.layers";

/** Which of the `choices` are on, by name, and a function that turns one on or off. A screen keeps its choice. */
export function useLayers(choices) {
  const [names, setNames] = useState(() => localStorage.getItem(STORED_AS)?.split(" ") ?? []);

  function toggle(name) {
    const next = names.includes(name)
      ? names.filter((one) => one !== name)
      : [...names.filter((one) => one !== RIVALS[name]), name];
    localStorage.setItem(STORED_AS, next.join(" "));
    setNames(next);
  }

  return [Object.fromEntries(choices.map((name) => [name, names.includes(name)])), toggle];
}

/** Those that are `fixed` cannot be changed for now. */
export function LayerSwitch({ layers, fixed, onToggle }) {
  return html`
    <div class="switch layers" role="group" aria-label="Layers">
      ${Object.keys(layers).map(
        (name) => html`
          <button aria-pressed=${layers[name]} disabled=${name in fixed} onClick=${() => onToggle(name)}>
            ${capitalised(name)}
          </button>
        `,
      )}
    </div>
  `;
}

export function StoreySwitch({ plan, shown, alerts, onStorey }) {
  if (plan.storeys.length === 1) return html`<h2>Plan</h2>`;
  return html`
    <div class="switch" role="group" aria-label="Storey">
      ${plan.storeys.map(({ id }) => {
        const worst = alerts.find(({ place }) => place?.storey === id);
        return html`
          <button aria-pressed=${id === shown.id} onClick=${() => onStorey(id)}>
            ${storeyName(id)} ${worst && html`<${SeverityIcon} severity=${worst.severity} />`}
          </button>
        `;
      })}
    </div>
  `;
}

export function ZoomButtons({ camera }) {
  const button = (name, icon, onClick, disabled) => html`
    <button aria-label=${name} title=${name} disabled=${disabled} onClick=${onClick}>
      <svg viewBox="0 0 24 24" aria-hidden="true"><path d=${icon} /></svg>
    </button>
  `;
  return html`
    <div class="zoom">
      ${button("Zoom in", "M5 12h14M12 5v14", () => camera.nudge({ factor: ZOOM_STEP }))}
      ${button("Zoom out", "M5 12h14", () => camera.nudge({ factor: 1 / ZOOM_STEP }), !camera.zoomed)}
      ${button("Show the whole storey", "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5", camera.showAll, !camera.zoomed)}
    </div>
  `;
}
