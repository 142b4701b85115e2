// Several sites under one dashboard: all at a glance, and the way from one to another.

import { html, useEffect } from "../vendor/preact-htm.js";
import { address, siteName } from "../feed/api.js";
import { counted, headCount, percent } from "../format.js";
import { SeverityIcon } from "./alerts/severity.js";
import { Icon } from "./parts/icons.js";
import { Session } from "./parts/session.js";
import { Gauge } from "./zones/figure.js";

const pageOf = (name) => address("", { site: name });
const urgency = (site) => ({ critical: 3, warning: 2 })[site.severity] ?? Number(!site.reporting_sources);

export function Overview({ sites: { value: sites, error }, session }) {
  const open = sites.reduce((sum, { alerts }) => sum + (alerts ?? 0), 0);
  useEffect(() => void (document.title = `${open ? `(${open}) ` : ""}All sites · crowdtwin`), [open]);
  return html`
    <div class=${`page ${error ? "out-of-date" : ""}`}>
      <header>
        <div class="masthead">
          <img src="static/icon.svg" alt="crowdtwin" />
          <h1>All sites</h1>
          <nav aria-label="Page"><${Session} session=${session} /></nav>
          <span role="status" class=${`pill link ${error ? "" : "live"}`}>${error ? "Connection lost" : "Live"}</span>
        </div>
        ${error && html`<p role="alert" class="banner"><strong>Connection lost.</strong> Nothing below is current. Trying again…</p>`}
      </header>
      <main class="overview">
        <ul>
          ${sites
            .toSorted((a, b) => urgency(b) - urgency(a))
            .map(
              (site) => html`
                <li key=${site.name} class=${`card site ${site.severity ?? ""}`}>
                  <h2 class="title"><a class="whole-card" href=${pageOf(site.name)}>${site.name}</a></h2>
                  <${Condition} site=${site} />
                  <${Figures} site=${site} />
                </li>
              `,
            )}
        </ul>
      </main>
    </div>
  `;
}

function Figures({ site: { people, fullest_zone: zone, fullest_share: share, silent_sources: silent, links, load } }) {
  const troubles = [
    silent > 0 && counted(silent, "silent source"),
    ...links.filter(({ up }) => up === false).map(({ name }) => `${name} is down`),
    load?.notice && "overloaded",
  ].filter(Boolean);
  return html`
    ${people != null && html`<p class="figure"><strong>${headCount(people)}</strong> <span class="quiet">people</span></p>`}
    ${
      zone &&
      html`
        <p class="spread"><span>Fullest: ${zone}</span> <b>${percent(share)}</b></p>
        <${Gauge} share=${share} />
      `
    }
    ${troubles.length > 0 && html`<p class="problem">${troubles.join(" · ")}</p>`}
  `;
}

function Condition({ site: { ready, alerts, severity, reporting_sources: reporting } }) {
  if (alerts)
    return html`<span class="condition"><${SeverityIcon} severity=${severity} /> ${counted(alerts, "alert")}</span>`;
  if (!reporting) return html`<span class="condition warning">${ready ? "No live data" : "Not running"}</span>`;
  return html`<span class="condition calm"><${Icon} name="check" /> No alerts</span>`;
}

/** Its button shows the worst alert of the other sites, so that watching one does not hide them. */
export function Switcher({ sites }) {
  const [worst] = sites
    .filter(({ name, alerts }) => name !== siteName && alerts)
    .sort((a, b) => urgency(b) - urgency(a));
  return html`
    <button class="button" popovertarget="sites">
      Sites ${worst && html`<${SeverityIcon} severity=${worst.severity} />`} <${Icon} name="down" />
    </button>
    <ul id="sites" class="menu" popover="auto">
      <li><a href=${pageOf(null)}>All sites</a></li>
      ${sites.map(
        (site) => html`
          <li key=${site.name} class=${site.severity}>
            <a href=${pageOf(site.name)} aria-current=${site.name === siteName && "page"}
              >${site.name} <${Condition} site=${site}
            /></a>
          </li>
        `,
      )}
    </ul>
  `;
}
