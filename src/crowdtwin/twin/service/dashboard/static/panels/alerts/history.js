// Past alerts: search them, go to one, or take them away as a spreadsheet.

import { html, useEffect, useState } from "../../vendor/preact-htm.js";
import { address, get } from "../../feed/api.js";
import { nameOfZone, zoneOfAlert } from "../../feed/names.js";
import { calendarDate, capitalised, clockTime, duration, epochSeconds, headCount } from "../../format.js";
import { Dialog, Search, Select } from "../parts/controls.js";
import { Icon } from "../parts/icons.js";
import { SeverityIcon } from "./severity.js";

export const HISTORY = "api/alerts/history";
const PAGE = 50; // alerts
const TYPING_MS = 200;

/** A row of the history, with its times as the feed has them. */
export const incidentOf = (row) => ({ ...row, opened: epochSeconds(row.opened), time: epochSeconds(row.time) });

export function AlertHistory({ site, onSelect, onClose }) {
  const [filter, setFilter] = useState({ q: "", kind: "", severity: "", zone: "", from: "", to: "" });
  const set = (name) => (value) => setFilter((last) => ({ ...last, [name]: value }));
  const parameters = {
    ...filter,
    from: filter.from && `${filter.from}T00:00:00`,
    to: filter.to && `${filter.to}T23:59:59.999`,
  };
  const { rows, error, more } = useSearch(parameters);
  const select = (label, name, all, options) =>
    html`<${Select} label=${label} options=${[["", all], ...options]} value=${filter[name]} onChoose=${set(name)} />`;
  const day = (label, name) =>
    html`<label
      >${label} <input type="date" value=${filter[name]} onInput=${({ target }) => set(name)(target.value)}
    /></label>`;
  const named = (words) => words.map((word) => [word, capitalised(word)]);

  function show(alert) {
    onClose();
    onSelect(alert, true);
  }

  return html`
    <${Dialog} title="Alert history" class="alert-history" onClose=${onClose}>
      <div class="filters">
        <${Search} label="Search" value=${filter.q} onType=${set("q")} />
        ${select("Kind", "kind", "All kinds", named(site.alert_kinds))}
        ${select("Severity", "severity", "All severities", named(["critical", "warning"]))}
        ${select("Zone", "zone", "All zones", site.zones.map(({ id }) => [id, nameOfZone(id)]))} ${day("From", "from")}
        ${day("To", "to")}
        <a class="button" href=${address(HISTORY, { ...parameters, format: "csv" })} download
          ><${Icon} name="download" /> Export CSV</a
        >
        <a class="button" href=${address("api/report", { from: parameters.from, to: parameters.to, zone: filter.zone })} target="_blank">Report on this period</a>
      </div>
      ${error && html`<p class="problem">${error.message}</p>`}
      ${rows?.length === 0 && html`<p class="nothing">No alert matches.</p>`}
      <ol class="rows">
        ${rows?.map((alert) => html`<${Incident} key=${alert.id} alert=${alert} timezone=${site.timezone} onShow=${show} />`)}
      </ol>
      ${more && html`<button class="button" onClick=${more}>Show older</button>`}
    <//>
  `;
}

/** `more` fetches the next page, where there may be one. */
function useSearch(parameters) {
  const [found, setFound] = useState({});
  useEffect(() => {
    const stop = new AbortController();
    async function load(known) {
      try {
        const page = await get(HISTORY, { ...parameters, limit: PAGE, before: known.at(-1)?.id }, { signal: stop.signal });
        const rows = [...known, ...page.map(incidentOf)];
        setFound({ rows, more: page.length === PAGE && (() => load(rows)) });
      } catch (error) {
        if (!stop.signal.aborted) setFound({ error });
      }
    }
    const timer = setTimeout(load, TYPING_MS, []);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, Object.values(parameters));
  return found;
}

function Incident({ alert, timezone, onShow }) {
  const { kind, worst, opened, closed, message, peak, notes } = alert;
  const lasted = closed ? `lasted ${duration(epochSeconds(closed) - opened)}` : "still open";
  return html`
    <li class="incident">
      <time class="quiet">${calendarDate(opened, timezone)} <b>${clockTime(opened, timezone)}</b></time>
      <h3>
        <${SeverityIcon} severity=${worst} />
        <button class="whole-card" onClick=${() => onShow(alert)}>${capitalised(alert.rule ?? kind)}</button>
      </h3>
      <p>${message}</p>
      <p class="quiet">
        ${[zoneOfAlert(alert), lasted, peak && `peak ${headCount(peak)}`, ...notes.map(({ action, by, text }) => (text ? `${by}: ${text}` : `${action.replaceAll("_", " ")} by ${by}`))].filter(Boolean).join(" · ")}
        <a class="report" href=${address("api/report", { alert: alert.id })} target="_blank">Report</a>
      </p>
    </li>
  `;
}
