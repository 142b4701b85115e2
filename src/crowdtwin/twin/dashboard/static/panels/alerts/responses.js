// What an operator can do about an alert, each in one click, and the mutes in force.

import { html } from "../../vendor/preact-htm.js";
import { capitalised, duration } from "../../format.js";
import { act } from "../parts/actions.js";
import { Icon } from "../parts/icons.js";

const MUTE_SECONDS = 900;
const LONGER_SECONDS = 3600;

/** No mute hides a test or a critical crush. */
const canBeMuted = ({ kind, severity, test }) => !test && !(kind === "crush" && severity === "critical");

export const isMuted = (alert, mutes) =>
  canBeMuted(alert) &&
  mutes.some(({ kind, zone }) => [null, alert.kind].includes(kind) && [null, alert.zone].includes(zone));

const scopeOf = ({ kind, zone }) =>
  `${kind ? `${capitalised(kind)} alerts` : "All alerts"} ${zone ? `in ${zone}` : "everywhere"}`;

function mute({ kind, zone }, seconds) {
  const outcome = seconds ? `muted for ${duration(seconds)}` : "no longer muted";
  return act("mute", { kind, zone, seconds }, `${scopeOf({ kind, zone })}: ${outcome}.`);
}

/** A button that has done its work stays, so that the others do not move under the pointer. */
export function Responses({ alert, muted, ended }) {
  const name = capitalised(alert.kind);
  const acknowledge = () => alert.acknowledged || act("acknowledge", { alert: alert.id }, `${name} acknowledged.`);
  const markFalse = () => act("mark-false", { alert: alert.id }, `${name} marked as false.`);
  return html`
    <div class="responses">
      ${
        !ended &&
        html`
          <button
            class=${`button ${alert.acknowledged ? "" : "urgent"}`}
            aria-disabled=${alert.acknowledged}
            onClick=${acknowledge}
          >
            <${Icon} name="check" /> ${alert.acknowledged ? "Acknowledged" : "Acknowledge"}
          </button>
        `
      }
      <button class="button" onClick=${markFalse}>Mark false</button>
      ${
        !ended &&
        canBeMuted(alert) &&
        html`
          <button
            class="button"
            title=${`${scopeOf(alert)}, for ${duration(MUTE_SECONDS)}`}
            aria-disabled=${muted}
            onClick=${() => muted || mute(alert, MUTE_SECONDS)}
          >
            ${muted ? "Muted" : "Mute"}
          </button>
        `
      }
    </div>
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
