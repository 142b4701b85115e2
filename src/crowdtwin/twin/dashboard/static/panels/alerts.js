// The open alerts, the most urgent first, and then those that ended lately.

import { html } from "../vendor/preact-htm.js";
import { capitalised, clockTime, duration, measure, storeyName } from "../format.js";

const RECENT_SECONDS = 120; // for which an ended alert keeps its message

/** Critical before warning, and then the newest first. */
export function byUrgency(alerts) {
  const critical = (alert) => Number(alert.severity === "critical");
  return [...alerts].sort((a, b) => critical(b) - critical(a) || b.opened - a.opened);
}

/** Severity has a shape as well as a colour: an octagon is critical and a triangle a warning. */
export function SeverityIcon({ severity, ...placement }) {
  const outline = severity === "critical" ? "M7 1h10l6 6v10l-6 6H7l-6-6V7z" : "M12 1l12 21H0z";
  return html`
    <svg class=${`severity-icon ${severity}`} viewBox="-1 -1 26 26" role="img" aria-label=${severity} ...${placement}>
      <path d=${outline} />
      <path class="mark" d=${severity === "critical" ? "M12 6v7m0 4.5v.1" : "M12 9v5m0 4v.1"} />
    </svg>
  `;
}

export function Alerts({ site, state, alerts, selected, current, onSelect }) {
  return html`
    <section class="panel alerts" aria-label="Alerts">
      <h2>Alerts ${alerts.length > 0 && html`<span class="tally">${alerts.length}</span>`}</h2>
      <p class="for-screen-readers" aria-live="assertive">${alerts.map((alert) => alert.kind).join(", ")}</p>
      ${alerts.length === 0 &&
      html`<p class="nothing">${current ? "No open alerts." : "New alerts cannot reach this page."}</p>`}
      <ol>
        ${alerts.map(
          (alert) => html`
            <li key=${alert.id} class=${`card alert ${alert.severity} ${selected.alert === alert.id ? "selected" : ""}`}>
              <h3>
                <${SeverityIcon} severity=${alert.severity} />
                <button aria-pressed=${selected.alert === alert.id} onClick=${() => onSelect(alert)}>
                  ${capitalised(alert.kind)}
                </button>
                <span class="aside">${duration(state.time - alert.opened)} ago</span>
              </h3>
              <p>${alert.message}</p>
              <p class="quiet">${particulars(site, alert).join(" · ")}</p>
              ${alert.evidence.length > 0 && html`<${Evidence} comparisons=${alert.evidence} />`}
            </li>
          `,
        )}
      </ol>
      ${state.learning && html`<p class="quiet learning">Still learning what is usual here.</p>`}
      ${state.ended.length > 0 && html`<${Ended} alerts=${state.ended} now=${state.time} timezone=${site.timezone} />`}
    </section>
  `;
}

function Ended({ alerts, now, timezone }) {
  return html`
    <div class="ended">
      <h2>Ended</h2>
      <ul>
        ${alerts.map(
          ({ id, kind, severity, zone, opened, time, message }) => html`
            <li key=${id}>
              <p>
                <${SeverityIcon} severity=${severity} />
                <span>${capitalised(kind)} <span class="quiet">${zone}</span></span>
                <time class="aside">${clockTime(opened, timezone)}</time>
              </p>
              ${now - time < RECENT_SECONDS && html`<p class="quiet">${message}</p>`}
            </li>
          `,
        )}
      </ul>
    </div>
  `;
}

function particulars(site, { severity, place, zone, people, test, acknowledged }) {
  const storey = place && site.plan.storeys.length > 1 && storeyName(place.storey);
  const crowd = people && `${people} ${people === 1 ? "person" : "people"}`;
  return [test && "Test", capitalised(severity), storey, zone, crowd, acknowledged && "acknowledged"].filter(Boolean);
}

function Evidence({ comparisons }) {
  return html`
    <table>
      <thead>
        <tr><td></td><th scope="col">expected</th><th scope="col">observed</th></tr>
      </thead>
      <tbody>
        ${comparisons.map(
          ({ quantity, unit, predicted, observed }) => html`
            <tr>
              <th scope="row">${quantity}${unit && `, ${unit}`}</th>
              <td>${measure(predicted)}</td>
              <td>${measure(observed)}</td>
            </tr>
          `,
        )}
      </tbody>
    </table>
  `;
}
