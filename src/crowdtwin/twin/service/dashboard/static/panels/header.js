// The site's name, the twin's clock, and whether what is shown is current and real.

import { html } from "../vendor/preact-htm.js";
import { address } from "../feed/api.js";
import { calendarDate, capitalised, clockTime } from "../format.js";
import { Sound } from "./alerts/sound.js";
import { Icon } from "./parts/icons.js";
import { Session } from "./parts/session.js";
import { Switcher } from "./sites.js";
import { inWords } from "./tools/edits.js";

const DATED_FROM = 365 * 86400; // s: a recording with earlier times counts them from its own start

export function Header({ site, state, link, load, replay, sites, session, whatIf, mayOperate }) {
  const time = state && clockTime(state.time, site.timezone);
  const date = state?.time > DATED_FROM && calendarDate(state.time, site.timezone);
  const { label, warning, good } = condition(link, state, time, replay);
  return html`
    <header>
      <div class="masthead">
        <img src="static/icon.svg" alt="crowdtwin" />
        <h1>${site?.names.site ?? "crowdtwin"}</h1>
        ${sites.length > 1 && html`<${Switcher} sites=${sites} />`}
        ${state && state.mode !== "normal" && html`<span class=${`pill mode ${state.mode}`}>${capitalised(state.mode)} mode</span>`}
        ${whatIf.marks && html`<${WhatIfFlag} whatIf=${whatIf} />`}
        ${!warning && load?.notice && html`<p role="alert" class="overload" title=${load.notice}>${load.notice}</p>`}
        <nav aria-label="Page">
          <${Sound} alerts=${state?.alerts ?? []} blind=${Boolean(warning)} />
          <a class="button bare" href=${address("utilisation")} aria-label="Utilisation" title="Utilisation"><${Icon} name="chart" /></a>
          ${mayOperate && html`<a class="button bare" href=${address("setup")} aria-label="Set up" title="Set up"><${Icon} name="set-up" /></a>`}
          <${Session} session=${session} />
        </nav>
        <span role="status" class=${`pill link ${good ?? ""}`}>${label}</span>
        ${state && html`<time><span class="quiet">${date}</span> ${time}</time>`}
      </div>
      ${warning && html`<p role="alert" class="banner"><strong>${label}.</strong> ${warning}</p>`}
    </header>
  `;
}

function WhatIfFlag({ whatIf }) {
  return html`
    <p class="what-if-flag">
      <${Icon} name="flask" /> <strong>What-if, not real</strong> <span>${inWords(whatIf.edits).join(", ")}</span>
      <button class="button" onClick=${whatIf.end}>End what-if</button>
    </p>
  `;
}

function condition(link, state, time, replay) {
  const frozen = state ? `Everything below is as it was at ${time}.` : "";
  if (link === "lost") return { label: "Connection lost", warning: `${frozen} Trying again…` };
  if (!state) return { label: link === "connecting" ? "Connecting" : "Starting" };
  if (link === "stalled") return { label: "Stale data", warning: `The twin has stopped updating. ${frozen}` };
  if (replay) return { label: replay.ended ? "Replay ended" : `Replay ×${replay.speed}`, good: "replay" };
  // A sensor that reports on change may have nothing to say, but not while others have failed.
  if (!state.reporting && state.quiet && !state.faults.length) return { label: "Sensors quiet", good: "quiet" };
  if (!state.reporting) {
    return { label: "No live data", warning: "No sensor is reporting, so no figure below is being measured." };
  }
  return { label: "Live", good: "live" };
}
