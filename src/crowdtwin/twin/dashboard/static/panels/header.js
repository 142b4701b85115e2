// The site's name, the twin's clock, and whether what is shown is current.

import { html } from "../vendor/preact-htm.js";
import { capitalised, clockTime } from "../format.js";

export function Header({ site, state, link }) {
  const time = state && clockTime(state.time, site.timezone);
  const { label, warning } = condition(link, state, time);
  return html`
    <header>
      <div class="masthead">
        <img src="static/icon.svg" alt="crowdtwin" />
        <h1>${site?.name ?? "crowdtwin"}</h1>
        ${state && state.mode !== "normal" && html`<span class="pill mode">${capitalised(state.mode)} mode</span>`}
        <span role="status" class=${`pill link ${label === "Live" ? "live" : ""}`}>${label}</span>
        <time>${time}</time>
      </div>
      ${warning && html`<p role="alert" class="banner"><strong>${label}.</strong> ${warning}</p>`}
    </header>
  `;
}

function condition(link, state, time) {
  const frozen = state ? `Everything below is as it was at ${time}.` : "";
  if (link === "lost") return { label: "Connection lost", warning: `${frozen} Trying again…` };
  if (!state) return { label: link === "connecting" ? "Connecting" : "Starting" };
  if (link === "stalled") return { label: "Stale data", warning: `The twin has stopped updating. ${frozen}` };
  if (state.sources.every((source) => source.last_heard == null || source.silent)) {
    return { label: "No live data", warning: "No sensor is reporting, so no figure below is being measured." };
  }
  return { label: "Live" };
}
