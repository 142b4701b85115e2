// Sends an operator's action, and says how it went.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { deadline, post, promptly } from "../../feed/api.js";
import { Icon } from "./icons.js";

const SHOWN_MS = { done: 4000, refused: 12000 };
const SLOW_MS = 1000; // after which the page says that it is waiting
const ICONS = { done: "check", refused: "close", waiting: "history" };

const NAME_KEY = "crowdtwin.operator";

/** The name that this browser's operator has given; empty if none. */
export const operatorName = () => localStorage.getItem(NAME_KEY) ?? "";
export const setOperatorName = (name) => localStorage.setItem(NAME_KEY, name);
export const sender = () => operatorName().trim() || "dashboard";

let show = () => {};

/** Resolves to whether the twin took it. `done` is what to say if it did. */
export function act(action, body, done) {
  const sent = post(`api/actions/${action}`, { by: sender(), ...body }, { ...promptly(), headers: deadline() });
  const failed = ({ status, message }) =>
    status ? `Not done: ${message}` : `Not confirmed. ${message} Check, and try again once the page is live.`;
  return tell(sent, done, failed);
}

/** Says how a request goes, and resolves to whether it succeeded. `failed` puts an error into words. */
export async function tell(request, done, failed) {
  const slow = setTimeout(show, SLOW_MS, { outcome: "waiting", text: "Waiting for the service…" });
  const notice = await request.then(
    () => ({ outcome: "done", text: done }),
    (error) => ({ outcome: "refused", text: failed(error) }),
  );
  clearTimeout(slow);
  show(notice);
  return notice.outcome === "done";
}

/** The outcome of the latest action. It is a popover so that it also shows above a dialog. */
export function Notice() {
  const [notice, setNotice] = useState(null);
  const element = useRef();
  show = setNotice;
  useEffect(() => {
    element.current.togglePopover(Boolean(notice));
    const timer = SHOWN_MS[notice?.outcome] && setTimeout(setNotice, SHOWN_MS[notice.outcome], null);
    return () => clearTimeout(timer);
  }, [notice]);
  return html`
    <div aria-live="polite">
      <p ref=${element} popover="manual" class=${`notice ${notice?.outcome}`}>
        ${notice && html`<${Icon} name=${ICONS[notice.outcome]} /> ${notice.text}`}
      </p>
    </div>
  `;
}
