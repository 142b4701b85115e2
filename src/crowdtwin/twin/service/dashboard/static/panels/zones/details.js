// All that is known of one zone.

import { html, useState } from "../../vendor/preact-htm.js";
import { headCount } from "../../format.js";
import { act } from "../parts/actions.js";
import { Choice, Dialog } from "../parts/controls.js";
import { Chart } from "./chart.js";
import { Flows } from "./doors.js";
import { Basis, Count, Gauge, Outlook, standing } from "./figure.js";
import { Skill } from "./skill.js";

export function Details({ place, site, state, forecast, span, time, skills, ranges, mayOperate, onClose }) {
  const figure = standing(place, time);
  const doors = site.passages.filter(({ into, from }) => [into, from].includes(place.id));
  return html`
    <${Dialog} title=${place.name} class=${`details ${figure.signal}`} onClose=${onClose}>
      <div class="summary">
        <div class="zone">
          <${Count} place=${place} figure=${figure} />
          <${Gauge} share=${figure.share} />
          <${Basis} figure=${figure} />
          <${Outlook} place=${place} span=${span} timezone=${site.timezone} />
        </div>
        ${figure.density != null && html`<p class="quiet">${figure.density.toFixed(2)} people/m², level of service ${figure.level_of_service}</p>`}
        <${Choice} ...${ranges} />
      </div>
      <${Chart} place=${place} span=${span} time=${time} timezone=${site.timezone} />
      <${Key} trial=${Boolean(place.changed)} />
      <div class="tables">
        <${Skill} skill=${skills.get(place.id)} />
        ${
          doors.length > 0 &&
          html`<div>
            <h3>Doors</h3>
            <${Flows} doors=${doors} state=${state} forecast=${forecast} />
          </div>`
        }
      </div>
      ${mayOperate && !place.changed && html`<${HeadCount} place=${place} />`}
    <//>
  `;
}

/** What the lines of a chart mean. */
export function Key({ trial }) {
  return html`
    <ul class="key quiet" aria-hidden="true">
      <li class="of-count">count</li>
      <li class="of-forecast">${trial ? "unchanged" : "forecast, 80% band"}</li>
      ${trial && html`<li class="of-what-if">what-if</li>`}
      <li class="of-capacity">capacity</li>
    </ul>
  `;
}

function HeadCount({ place: { id: zone, name } }) {
  const [count, setCount] = useState("");
  async function onSubmit(event) {
    event.preventDefault();
    if (await act("head-count", { zone, count: Number(count) }, `${name} is set to ${headCount(Number(count))}.`))
      setCount("");
  }
  return html`
    <form class="fields real-flag" onSubmit=${onSubmit}>
      <span><strong>Real.</strong> A head count overrules the counters, and teaches the twin their bias.</span>
      <input
        type="number"
        aria-label="Head count"
        min="0"
        required
        value=${count}
        onInput=${({ target }) => setCount(target.value)}
      />
      <button class="button">Set count</button>
    </form>
  `;
}
