// What an operator can do about an alert, each in one click, and the mutes in force.

import { html } from "../../vendor/preact-htm.js";
import { nameOfZone } from "../../feed/names.js";
import { capitalised, duration } from "../../format.js";
import { act } from "../parts/actions.js";
import { Icon } from "../parts/icons.js";

const MUTE_SECONDS = 900;
const LONGER_SECONDS = 3600;
const REPEAT_MS = 700; // a slow double click
const REPEAT_PX = 12; // a finger's

/** No mute hides a test or a critical crush. */
const canBeMuted = ({ kind, severity, test }) => !test && !(kind === "crush" && severity === "critical");

export const isCalling = ({ acknowledged, muted, dismissed }) => !(acknowledged || muted || dismissed);

export const isMarkedFalse = ({ notes }) =>
  notes.findLast(({ action }) => action.endsWith("marked_false"))?.action === "marked_false";

/** A mute that answers a sensor's alert holds back no sensor that fails later, and likewise for rules. */
function scopeOf({ kind, zone, alert }) {
  if (kind === "sensor" && alert) return `Sensors that have already failed${zone ? ` in ${nameOfZone(zone)}` : ""}`;
  if (kind === "rule" && alert) return `Rules that are already broken${zone ? ` in ${nameOfZone(zone)}` : ""}`;
  return `${kind ? `${capitalised(kind)} alerts` : "All alerts"} ${zone ? `in ${nameOfZone(zone)}` : "everywhere"}`;
}

function mute({ kind, zone, alert, seq }, seconds) {
  const outcome = seconds ? `muted for ${duration(seconds)}` : "no longer muted";
  return act("mute", { kind, zone, seconds, ...(seconds && { alert, seq }) }, `${scopeOf({ kind, zone, alert })}: ${outcome}.`);
}

let lastClick;

/** Whether a click repeats the last at the same spot. Whatever lies there by now was not meant. */
function isRepeat({ detail, clientX, clientY, timeStamp }) {
  if (detail === 0) return false; // the keyboard
  const last = lastClick;
  if (last && timeStamp - last.timeStamp < REPEAT_MS && Math.hypot(clientX - last.clientX, clientY - last.clientY) < REPEAT_PX) {
    return true;
  }
  lastClick = { clientX, clientY, timeStamp };
  return false;
}

/** A button that has done its work stays, so that the others do not move under the pointer. */
function Response({ done, urgent, title, onRespond, send, children }) {
  function respond(click) {
    if (isRepeat(click) || done) return;
    onRespond?.();
    send();
  }
  return html`
    <button class=${`button ${urgent ? "urgent" : ""}`} title=${title} aria-disabled=${Boolean(done)} onClick=${respond}>
      ${children}
    </button>
  `;
}

export function Undo({ alert, onRespond }) {
  const send = () => act("unmark-false", { alert: alert.id }, `${capitalised(alert.kind)} is no longer marked as false.`);
  return html`<${Response} send=${send} onRespond=${onRespond}>Undo<//>`;
}

/** Each names the event on the screen, so that it covers nothing worse that has come since. */
export function Responses({ alert, ended, onRespond }) {
  const { acknowledged, muted, dismissed } = alert;
  const name = capitalised(alert.kind);
  const seen = { alert: alert.id, seq: alert.seq };
  const isFalse = dismissed || (acknowledged && isMarkedFalse(alert));
  const acknowledge = html`
    <${Response}
      done=${acknowledged}
      urgent=${!acknowledged}
      onRespond=${onRespond}
      send=${() => act("acknowledge", seen, `${name} acknowledged.`)}
    >
      <${Icon} name="check" /> ${acknowledged ? "Acknowledged" : "Acknowledge"}
    <//>
  `;
  return html`
    <div class="responses">
      ${!ended && (isFalse ? html`<${Undo} alert=${alert} onRespond=${onRespond} />` : acknowledge)}
      <${Response} done=${isFalse} onRespond=${onRespond} send=${() => act("mark-false", seen, `${name} marked as false.`)}>
        ${isFalse ? "Marked false" : "Mark false"}
      <//>
      ${
        !ended &&
        canBeMuted(alert) &&
        html`
          <${Response}
            title=${`${scopeOf({ ...alert, ...seen })}, for ${duration(MUTE_SECONDS)}`}
            done=${muted || dismissed}
            onRespond=${onRespond}
            send=${() => mute({ ...alert, ...seen }, MUTE_SECONDS)}
          >
            ${muted ? "Muted" : "Mute"}
          <//>
        `
      }
    </div>
  `;
}

/** For an alert in a zone, whose own Mute holds for that zone alone. */
export function MuteEverywhere({ alert }) {
  if (!alert.zone || !canBeMuted(alert)) return null;
  const scope = { kind: alert.kind, zone: null, alert: alert.id, seq: alert.seq };
  return html`
    <${Response} title=${`${scopeOf(scope)}, for ${duration(MUTE_SECONDS)}`} send=${() => mute(scope, MUTE_SECONDS)}>
      Mute everywhere
    <//>
  `;
}

export function Mutes({ state, mayOperate }) {
  return html`
    <ul class="rows mutes" aria-label="Mutes">
      ${state.mutes.map((one) => {
        const left = one.until - state.time;
        return html`
          <li key=${scopeOf(one)} class="row">
            <${Icon} name="mute" />
            <span>${scopeOf(one)} <span class="quiet">muted for ${duration(left)} by ${one.by}</span></span>
            ${
              mayOperate &&
              html`
                <button class="button" onClick=${() => mute(one, left + LONGER_SECONDS)}>
                  +${duration(LONGER_SECONDS)}
                </button>
                <button class="button" onClick=${() => mute(one, 0)}>Unmute</button>
              `
            }
          </li>
        `;
      })}
    </ul>
  `;
}
