// @ts-check
// What operators have written on an alert, a field for another note, and the link to its printable report.

import { html, useState } from "../../vendor/preact-htm.js";
import { address } from "../../feed/api.js";
import { epochSeconds, shortTime } from "../../format.js";
import { act, operatorName, setOperatorName } from "../parts/actions.js";

const MAX_LENGTH = 1000; // characters that the service takes

/**
 * @typedef {{ action: string, by: string, time: number | string, text: string }} Note
 * @typedef {{ id: string, notes: Note[] }} Alert
 * @typedef {Event & { currentTarget: HTMLInputElement }} TypingEvent
 */

/** @param {{ alert: Alert, timezone: string }} props */
export function Notes({ alert, timezone }) {
  const written = alert.notes.filter(({ text }) => text);
  if (!written.length) return null;
  const note = (/** @type {Note} */ { by, time, text }) =>
    html`<li><span class="quiet">${shortTime(epochSeconds(time), timezone)} ${by}</span> ${text}</li>`;
  return html`<ul class="notes" aria-label="Notes">${written.map(note)}</ul>`;
}

/** @param {{ alert: Alert, mayOperate: boolean, children?: unknown }} props */
export function FollowUp({ alert, mayOperate, children }) {
  return html`
    <div class="follow-up">
      ${mayOperate && html`<${NoteForm} alert=${alert} />`}
      <a class="button" href=${address("api/report", { alert: alert.id })} target="_blank">Report</a>
      ${children}
    </div>
  `;
}

/** The name under which this browser's actions are logged. */
export function NameField() {
  const [name, setName] = useState(operatorName);
  function type(/** @type {TypingEvent} */ { currentTarget }) {
    setName(currentTarget.value);
    setOperatorName(currentTarget.value);
  }
  return html`<input type="text" aria-label="Your name" placeholder="Your name" maxlength="64" value=${name} onInput=${type} />`;
}

/**
 * What was typed stays until the twin has taken it.
 * @param {{ alert: Alert }} props
 */
function NoteForm({ alert }) {
  const [text, setText] = useState("");
  const [isSending, setSending] = useState(false);
  async function send(/** @type {SubmitEvent} */ event) {
    event.preventDefault();
    setSending(true);
    if (await act("note", { alert: alert.id, text: text.trim() }, "Note added.")) setText("");
    setSending(false);
  }
  const type = (/** @type {TypingEvent} */ { currentTarget }) => setText(currentTarget.value);
  return html`
    <form onSubmit=${send}>
      <input type="text" aria-label="Note" placeholder="Write a note" maxlength=${MAX_LENGTH} value=${text} onInput=${type} />
      <${NameField} />
      <button class="button" disabled=${isSending || !text.trim()}>Add note</button>
    </form>
  `;
}
