// The plan of one storey, as a stack of layers that share one view.

import { html, useMemo, useRef } from "../vendor/preact-htm.js";
import { storeyName } from "../format.js";
import { useSize } from "../hooks.js";
import { SeverityIcon } from "../panels/alerts.js";
import { Floor } from "./floor.js";
import { Labels } from "./labels.js";
import { AlertMarks } from "./marks.js";
import { People } from "./people.js";
import { fit, shapeOf } from "./places.js";

const LAYERS = [Floor, People, Labels, AlertMarks]; // from the bottom up

export function Plan({ storey: wanted, onStorey, ...shared }) {
  const { plan } = shared.site;
  const storey = plan.storeys.find(({ id }) => id === wanted) ?? plan.storeys[0];
  const stage = useRef();
  const size = useSize(stage);
  const view = useMemo(() => size && fit(storey.bounds, size), [storey, size]);

  return html`
    <section class="panel plan" aria-label="Plan">
      <div class="toolbar">
        ${plan.storeys.length > 1
          ? html`<${StoreySwitch} plan=${plan} shown=${storey} alerts=${shared.alerts} onStorey=${onStorey} />`
          : html`<h2>Plan</h2>`}
        <ul class="legend">
          <li class="measured">seen</li>
          <li class="inferred">inferred</li>
          ${plan.features.some(({ kind }) => kind === "coverage") && html`<li class="unseen">out of sight</li>`}
        </ul>
      </div>
      <div class="stage" ref=${stage} style=${{ "--shape": shapeOf(storey) }}>
        ${view && LAYERS.map((Layer) => html`<${Layer} ...${shared} plan=${plan} storey=${storey} view=${view} />`)}
      </div>
    </section>
  `;
}

function StoreySwitch({ plan, shown, alerts, onStorey }) {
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
