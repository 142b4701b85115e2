// What each source has sent, and why any of it was rejected.

import { html } from "../vendor/preact-htm.js";
import { duration, headCount } from "../format.js";

export function Sources({ state }) {
  const sources = [...state.sources].sort((a, b) => b.silent - a.silent || a.id.localeCompare(b.id));
  return html`
    <section class="panel sources" aria-label="Sources">
      <h2>Sources</h2>
      ${sources.length === 0 && html`<p class="nothing">No source has sent anything yet.</p>`}
      <ul>
        ${sources.map((source) => html`<${Source} key=${source.id} source=${source} now=${state.time} />`)}
      </ul>
    </section>
  `;
}

function Source({ source, now }) {
  const age = now - source.last_heard;
  let heard = age < 2 ? "just now" : `${duration(age)} ago`;
  if (source.silent) heard = `silent for ${duration(age)}`;
  if (source.last_heard == null) heard = "nothing usable yet";
  return html`
    <li class=${source.silent || source.last_heard == null ? "silent" : ""}>
      <p><span class="name">${source.id}</span> <span class="aside">${heard}</span></p>
      ${source.rejected > 0 &&
      html`
        <details>
          <summary>${headCount(source.rejected)} rejected</summary>
          <ul>
            ${source.rejections.map(({ place, cause }) => html`<li>${place}: ${cause}</li>`)}
          </ul>
        </details>
      `}
    </li>
  `;
}
