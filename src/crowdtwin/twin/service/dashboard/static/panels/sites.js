// Several sites under one dashboard: all at a glance, and the way from one to another.

import { html, useEffect } from "../vendor/preact-htm.js";
import { address, siteName } from "../feed/api.js";
import { capitalised, counted, headCount, percent } from "../format.js";
import { SeverityIcon } from "./alerts/severity.js";
import { Notice } from "./parts/actions.js";
import { Icon } from "./parts/icons.js";
import { Session } from "./parts/session.js";
import { Gauge, loadOf } from "./zones/figure.js";

const pageOf = (name) => address("", { site: name });
const titleOf = (site) => site.display_name ?? site.name;
const isEvacuating = (site) => site.mode === "evacuation";
const signalOf = (site) => (isEvacuating(site) ? "critical" : site.severity);
const urgency = (site) =>
  isEvacuating(site) ? 4 : ({ critical: 3, warning: 2 }[site.severity] ?? Number(!site.reporting_sources));
const byUrgency = (a, b) => urgency(b) - urgency(a) || (b.fullest_share > 1) - (a.fullest_share > 1);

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
            .toSorted(byUrgency)
            .map(
              (site) => html`
                <li key=${site.name} class=${`card site ${signalOf(site) ?? ""}`}>
                  <h2 class="title"><a class="whole-card" href=${pageOf(site.name)}>${titleOf(site)}</a></h2>
                  <${Condition} site=${site} />
                  <${Figures} site=${site} />
                </li>
              `,
            )}
        </ul>
      </main>
      <${Notice} />
    </div>
  `;
}

/** For a page whose site the service no longer runs. */
export function UnknownSite() {
  return html`
    <p role="alert" class="banner">
      There is no site “${siteName}” here. <a href=${pageOf(null)}>Go to the dashboard</a>
    </p>
  `;
}

function Figures({ site }) {
  const { people, fullest_zone_name: zone, fullest_share: share, silent_sources: silent, links, load } = site;
  const { load: fullness, signal } = loadOf(share);
  const troubles = [
    silent > 0 && counted(silent, "silent source"),
    people != null && site.unknown_zones > 0 && `${counted(site.unknown_zones, "zone")} with no count`,
    ...links.filter(({ up }) => up === false).map(({ name }) => `${name} is down`),
    load?.notice && "overloaded",
  ].filter(Boolean);
  return html`
    ${people != null && html`<p class="figure"><strong>${site.unknown_zones > 0 && "≥"}${headCount(people)}</strong> <span class="quiet">${people === 1 ? "person" : "people"}</span></p>`}
    ${
      zone &&
      html`
        <div class=${`fullest ${signal}`}>
          <p class="spread"><span>Fullest: ${zone}</span> <b>${percent(share)} ${fullness}</b></p>
          <${Gauge} share=${share} />
        </div>
      `
    }
    ${troubles.length > 0 && html`<p class="problem">${troubles.join(" · ")}</p>`}
  `;
}

function Condition({ site }) {
  const { ready, mode, alerts, severity, reporting_sources: reporting } = site;
  const pill = mode && mode !== "normal" && html`<span class=${`pill mode ${mode}`}>${capitalised(mode)} mode</span>`;
  const isSaid = isEvacuating(site) && !alerts && reporting; // "No alerts" would read as all clear
  return html`<span class="conditions">${pill} ${!isSaid && html`<${Alerts} ...${{ ready, alerts, severity, reporting }} />`}</span>`;
}

function Alerts({ ready, alerts, severity, reporting }) {
  if (alerts)
    return html`<span class="condition"><${SeverityIcon} severity=${severity} /> ${counted(alerts, "alert")}</span>`;
  if (!reporting) return html`<span class="condition warning">${ready ? "No live data" : "Not running"}</span>`;
  return html`<span class="condition calm"><${Icon} name="check" /> No alerts</span>`;
}

/** Its button shows the worst alert of the other sites, so that watching one does not hide them. */
export function Switcher({ sites }) {
  const [worst] = sites
    .filter((site) => site.name !== siteName && signalOf(site))
    .sort(byUrgency);
  return html`
    <button class="button" popovertarget="sites">
      Sites ${worst && html`<${SeverityIcon} severity=${signalOf(worst)} />`} <${Icon} name="down" />
    </button>
    <ul id="sites" class="menu" popover="auto">
      <li><a href=${pageOf(null)}>All sites</a></li>
      ${sites.map(
        (site) => html`
          <li key=${site.name} class=${signalOf(site)}>
            <a href=${pageOf(site.name)} aria-current=${site.name === siteName && "page"}
              >${titleOf(site)} <${Condition} site=${site}
            /></a>
          </li>
        `,
      )}
    </ul>
  `;
}
