// The open alerts, the most urgent first; then the mutes in force, and the alerts that ended lately.

import { html, useEffect, useRef, useState } from "../vendor/preact-htm.js";
import { nameOfStorey, zoneOfAlert } from "../feed/names.js";
import { capitalised, counted, dayAndTime, duration, headCount, measure } from "../format.js";
import { Advice } from "./alerts/advice.js";
import { AlertHistory } from "./alerts/history.js";
import { FollowUp, Notes } from "./alerts/notes.js";
import { MuteEverywhere, Mutes, Responses, Undo, isCalling, isMarkedFalse } from "./alerts/responses.js";
import { SeverityIcon } from "./alerts/severity.js";
import { Table } from "./parts/controls.js";
import { Icon } from "./parts/icons.js";

const RECENT_SECONDS = 120; // for which an ended alert keeps its message
const LISTED_SECONDS = 86400; // after which it is only in the history
const ANSWERS = ["acknowledged", "marked_false", "unmarked_false", "answered_earlier_state"];
const LIMITED = ["capacity", "crush", "rule"]; // kinds whose evidence is set against a limit
const STEADY_MS = 6000; // for which the cards stay where they are after a response

/** Critical before warning, then those that nobody has acknowledged, and then the newest first. */
export function byUrgency(alerts) {
  const critical = (alert) => Number(alert.severity === "critical");
  return alerts.toSorted((a, b) => critical(b) - critical(a) || a.acknowledged - b.acknowledged || b.opened - a.opened);
}

export function Alerts({ current, ...shared }) {
  const { site, state, alerts, selected, mayOperate, onSelect } = shared;
  const [searching, setSearching] = useState(false);
  const recent = state.ended.filter(({ time }) => state.time - time < LISTED_SECONDS);
  // One from the history joins them, so that the page says which alert it is showing.
  const isUnlisted = selected.incident && ![...alerts, ...recent].some(({ id }) => id === selected.alert);
  const ended = [...recent, ...(isUnlisted ? [selected.incident] : [])].sort((a, b) => b.opened - a.opened);
  const { cards, hold } = useSteady(alerts, state.ended);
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
        ${unanswered.map((alert) => html`<span key=${alert.id}>${[alert.severity, alert.kind, zoneOfAlert(alert)].join(" ")}. </span>`)}
      </p>
      ${
        cards.length === 0 &&
        (current
          ? html`<p class="all-clear"><${Icon} name="check" /> No open alerts.</p>`
          : html`<p class="all-clear warning">New alerts cannot reach this page.</p>`)
      }
      <ol>
        ${cards.map((alert, rank) => html`<${Alert} key=${alert.id} ...${shared} alert=${alert} first=${rank === 0} onRespond=${hold} />`)}
      </ol>
      ${state.learning && html`<p class="quiet learning">Still learning what is usual here.</p>`}
      ${state.mutes.length > 0 && html`<${Mutes} state=${state} mayOperate=${mayOperate} />`}
      ${ended.length > 0 && html`<${Ended} ...${shared} ended=${ended} cards=${cards} />`}
      ${searching && html`<${AlertHistory} site=${site} onSelect=${onSelect} onClose=${() => setSearching(false)} />`}
    </section>
  `;
}

/**
 * The cards to show. After `hold` they keep their order for a while, and one that was marked false stays as
 * `dismissed`, so that no other slides under the pointer. A new critical alert does not wait for that.
 */
function useSteady(alerts, ended) {
  const [held, setHeld] = useState([]);
  useEffect(() => {
    const timer = held.length > 0 && setTimeout(setHeld, STEADY_MS, []);
    return () => clearTimeout(timer);
  }, [held]);
  const like = (alert) => (other) => other.id === alert.id;
  const kept = held.flatMap((was) => {
    const closed = ended.find(like(was));
    return alerts.find(like(was)) ?? (closed && isMarkedFalse(closed) ? { ...was, dismissed: true } : []);
  });
  const fresh = alerts.filter((alert) => !held.some(like(alert)));
  const cards = [...fresh.filter(isUrgent), ...kept, ...fresh.filter((alert) => !isUrgent(alert))];
  return { cards, hold: () => setHeld(cards) };
}

const isUrgent = (alert) => alert.severity === "critical" && isCalling(alert);

function Alert({ site, state, alert, first, selected, mayOperate, onSelect, onRespond, onPreview }) {
  const chosen = selected.alert === alert.id;
  const card = useRef();
  const urgent = isUrgent(alert);
  // A browser keeps what is in view where it is, which would leave a new card above it.
  useEffect(() => {
    if (urgent) queueScroll(card.current);
  }, [urgent]);
  useEffect(() => void (chosen && card.current.scrollIntoView({ block: "nearest" })), [chosen]);
  const rows = alert.evidence.map(({ quantity, unit, predicted, observed }) => [
    unit ? `${quantity}, ${unit}` : quantity,
    ...[predicted, observed].map(unit === "people" ? headCount : measure),
  ]);
  return html`
    <li
      ref=${card}
      class=${`card alert ${alert.severity} ${isCalling(alert) ? "" : "answered"} ${alert.dismissed ? "dismissed" : ""} ${chosen ? "selected" : ""}`}
    >
      <h3>
        <${SeverityIcon} severity=${alert.severity} />
        <button class="whole-card" aria-pressed=${chosen} onClick=${() => onSelect(alert)}>
          ${capitalised(alert.rule ?? alert.kind)}
        </button>
        <span class="aside">${duration(state.time - alert.opened)} ago</span>
      </h3>
      <p>${alert.message}</p>
      <p class="quiet">${particulars(site, alert).join(" · ")}</p>
      ${rows.length > 0 && (chosen || first) && html`<${Table} label="Evidence" columns=${["", LIMITED.includes(alert.kind) ? "limit" : "expected", "observed"]} rows=${rows} />`}
      ${mayOperate && html`<${Responses} alert=${alert} onRespond=${onRespond} />`}
      <${Advice} alert=${alert} now=${state.time} mayOperate=${mayOperate} onPreview=${onPreview} />
      <${Notes} alert=${alert} timezone=${site.timezone} />
      ${chosen && html`<${FollowUp} alert=${alert} mayOperate=${mayOperate}>${mayOperate && html`<${MuteEverywhere} alert=${alert} />`}<//>`}
    </li>
  `;
}

let scrollQueued = false;

/** Of cards that ask at the same time, the first is the most urgent. */
function queueScroll(card) {
  if (scrollQueued) return;
  scrollQueued = true;
  card.scrollIntoView({ block: "nearest" });
  queueMicrotask(() => (scrollQueued = false));
}

function particulars(site, alert) {
  const { severity, place, people, peak, test, acknowledged, muted, notes } = alert;
  const storey = place && site.plan.storeys.length > 1 && nameOfStorey(place.storey);
  const crowd = people && counted(people, "person", "people");
  const note = notes.findLast(({ action }) => ANSWERS.includes(action));
  const answered = note ? `${note.action === "marked_false" ? "marked false" : "acknowledged"} by ${note.by}` : "acknowledged";
  const worsened = note && note.action !== "unmarked_false" && `worse than ${note.by} saw`;
  const most = peak > people && `peak ${headCount(peak)}`;
  const answer = acknowledged ? answered : worsened;
  return [test && "Test", capitalised(severity), storey, zoneOfAlert(alert), crowd, most, answer, muted && "muted"].filter(Boolean);
}

function Ended({ site, state, ended, cards, selected, mayOperate, onSelect }) {
  return html`
    <div class="ended">
      <h2>Ended</h2>
      <ul class="rows">
        ${ended.map((alert) => {
          const { id, kind, severity, opened, time, message } = alert;
          const chosen = selected.alert === id;
          const isFalse = isMarkedFalse(alert);
          const unfolded = chosen || state.time - time < RECENT_SECONDS;
          const hasCard = cards.some((card) => card.id === id);
          // The twin takes answers only for those that it still lists.
          const mayAnswer = mayOperate && state.ended.some((listed) => listed.id === id);
          const remarks = [zoneOfAlert(alert), isFalse && "false"].filter(Boolean).join(" · ");
          return html`
            <li key=${id} class=${`${chosen ? "selected" : ""} ${unfolded ? "unfolded" : ""}`}>
              <button class="row" aria-pressed=${chosen} onClick=${() => onSelect(alert)}>
                <${SeverityIcon} severity=${severity} />
                <span>${capitalised(alert.rule ?? kind)} <span class="quiet">${remarks}</span></span>
                <time class="aside">${dayAndTime(opened, state.time, site.timezone)}</time>
              </button>
              ${unfolded && html`<p class="quiet">${message} ${alert.advice?.taken?.text}</p>`}
              ${chosen && mayAnswer && !isFalse && html`<${Responses} alert=${alert} ended />`}
              ${unfolded && mayAnswer && isFalse && !hasCard && html`<div class="responses"><${Undo} alert=${alert} /></div>`}
              ${unfolded && html`<${Notes} alert=${alert} timezone=${site.timezone} />`}
              ${chosen && html`<${FollowUp} alert=${alert} mayOperate=${mayAnswer} />`}
            </li>
          `;
        })}
      </ul>
    </div>
  `;
}
