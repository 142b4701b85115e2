// The open alerts, the most urgent first; then the mutes in force, and the alerts that ended lately.

import { html, useState } from "../vendor/preact-htm.js";
import { capitalised, counted, dayAndTime, duration, measure, storeyName } from "../format.js";
import { AlertHistory } from "./alerts/history.js";
import { Mutes, Responses, isMuted } from "./alerts/responses.js";
import { SeverityIcon } from "./alerts/severity.js";
import { Table } from "./parts/controls.js";
import { Icon } from "./parts/icons.js";

const RECENT_SECONDS = 120; // for which an ended alert keeps its message
const LISTED_SECONDS = 86400; // after which it is only in the history

/** Critical before warning, then those that nobody has acknowledged, and then the newest first. */
export function byUrgency(alerts) {
  const critical = (alert) => Number(alert.severity === "critical");
  return alerts.toSorted((a, b) => critical(b) - critical(a) || a.acknowledged - b.acknowledged || b.opened - a.opened);
}

export function Alerts({ current, ...shared }) {
  const { site, state, alerts, mayOperate, onSelect } = shared;
  const [searching, setSearching] = useState(false);
  const ended = state.ended.filter(({ time }) => state.time - time < LISTED_SECONDS);
  const unanswered = alerts.filter(({ acknowledged }) => !acknowledged);
  return html`
    <section class="panel alerts" aria-label="Alerts">
      <div class="heading">
        <h2>
          Alerts ${alerts.length > 0 && html`<span class=${`tally ${alerts[0].severity}`}>${alerts.length}</span>`}
        </h2>
        <button class="button bare" onClick=${() => setSearching(true)}><${Icon} name="history" /> History</button>
      </div>
      <p class="for-screen-readers" aria-live="assertive">
        ${unanswered.map(({ id, severity, kind, zone }) => html`<span key=${id}>${[severity, kind, zone].join(" ")}. </span>`)}
      </p>
      ${
        alerts.length === 0 &&
        (current
          ? html`<p class="all-clear"><${Icon} name="check" /> No open alerts.</p>`
          : html`<p class="all-clear warning">New alerts cannot reach this page.</p>`)
      }
      <ol>
        ${alerts.map((alert, rank) => html`<${Alert} key=${alert.id} ...${shared} alert=${alert} first=${rank === 0} />`)}
      </ol>
      ${state.learning && html`<p class="quiet learning">Still learning what is usual here.</p>`}
      ${state.mutes.length > 0 && html`<${Mutes} state=${state} mayOperate=${mayOperate} />`}
      ${ended.length > 0 && html`<${Ended} ...${shared} ended=${ended} />`}
      ${searching && html`<${AlertHistory} site=${site} onSelect=${onSelect} onClose=${() => setSearching(false)} />`}
    </section>
  `;
}

function Alert({ site, state, alert, first, selected, mayOperate, onSelect }) {
  const chosen = selected.alert === alert.id;
  const muted = isMuted(alert, state.mutes);
  const rows = alert.evidence.map(({ quantity, unit, predicted, observed }) => [
    unit ? `${quantity}, ${unit}` : quantity,
    measure(predicted),
    measure(observed),
  ]);
  return html`
    <li
      class=${`card alert ${alert.severity} ${alert.acknowledged || muted ? "answered" : ""} ${chosen ? "selected" : ""}`}
    >
      <h3>
        <${SeverityIcon} severity=${alert.severity} />
        <button class="whole-card" aria-pressed=${chosen} onClick=${() => onSelect(alert)}>
          ${capitalised(alert.kind)}
        </button>
        <span class="aside">${duration(state.time - alert.opened)} ago</span>
      </h3>
      <p>${alert.message}</p>
      <p class="quiet">${particulars(site, alert, muted).join(" · ")}</p>
      ${rows.length > 0 && (chosen || first) && html`<${Table} label="Evidence" columns=${["", "expected", "observed"]} rows=${rows} />`}
      ${mayOperate && html`<${Responses} alert=${alert} muted=${muted} />`}
    </li>
  `;
}

function particulars(site, { severity, place, zone, people, test, acknowledged, notes }, muted) {
  const storey = place && site.plan.storeys.length > 1 && storeyName(place.storey);
  const crowd = people && counted(people, "person", "people");
  const note = notes.findLast(({ action }) => ["acknowledged", "marked_false"].includes(action));
  const answer = acknowledged && (note ? `${note.action.replace("_", " ")} by ${note.by}` : "acknowledged");
  return [test && "Test", capitalised(severity), storey, zone, crowd, answer, muted && "muted"].filter(Boolean);
}

function Ended({ site, state, ended, selected, mayOperate, onSelect }) {
  return html`
    <div class="ended">
      <h2>Ended</h2>
      <ul class="rows">
        ${ended.map((alert) => {
          const { id, kind, severity, zone, opened, time, message, notes } = alert;
          const chosen = selected.alert === id;
          const isFalse = notes.some(({ action }) => action === "marked_false");
          const remarks = [zone, isFalse && "false"].filter(Boolean).join(" · ");
          return html`
            <li key=${id} class=${chosen ? "selected" : ""}>
              <button class="row" aria-pressed=${chosen} onClick=${() => onSelect(alert)}>
                <${SeverityIcon} severity=${severity} />
                <span>${capitalised(kind)} <span class="quiet">${remarks}</span></span>
                <time class="aside">${dayAndTime(opened, state.time, site.timezone)}</time>
              </button>
              ${(chosen || state.time - time < RECENT_SECONDS) && html`<p class="quiet">${message}</p>`}
              ${chosen && mayOperate && !isFalse && html`<${Responses} alert=${alert} ended />`}
            </li>
          `;
        })}
      </ul>
    </div>
  `;
}
