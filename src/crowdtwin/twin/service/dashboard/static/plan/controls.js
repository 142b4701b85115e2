// The plan's buttons: storeys and layers.

import { html } from "../vendor/preact-htm.js";
import { nameOfStorey } from "../feed/names.js";
import { capitalised } from "../format.js";
import { usePreference } from "../hooks.js";
import { SeverityIcon } from "../panels/alerts/severity.js";

const RIVALS = { flow: "forces", forces: "flow" }; // two kinds of arrow at once could not be told apart

/** Which of the `choices` are on, by name, and a function that turns one on or off. A screen keeps its choice. */
export function useLayers(choices) {
  const [names, setNames] = usePreference("plan-layers", []);

  function toggle(name) {
    const next = names.includes(name)
      ? names.filter((one) => one !== name)
      : [...names.filter((one) => one !== RIVALS[name]), name];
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
            ${nameOfStorey(id)} ${worst && html`<${SeverityIcon} severity=${worst.severity} />`}
          </button>
        `;
      })}
    </div>
  `;
}
