// Sends an operator's action, and says how it went.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { post } from "../../feed/api.js";
import { Icon } from "./icons.js";

const SHOWN_MS = { done: 4000, refused: 12000 };

const NAME_KEY = "crowdtwin.operator";

/** The name that this browser's operator has given; empty if none. */
export const operatorName = () => localStorage.getItem(NAME_KEY) ?? "";
export const setOperatorName = (name) => localStorage.setItem(NAME_KEY, name);
export const sender = () => operatorName().trim() || "dashboard";

let show = () => {};

/** Resolves to whether the twin took it. `done` is what to say if it did. */
export async function act(action, body, done) {
  const notice = await post(`api/actions/${action}`, { by: sender(), ...body }).then(
    () => ({ outcome: "done", text: done }),
    (error) => ({ outcome: "refused", text: `Not done: ${error.message}` }),
  );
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
    const timer = notice && setTimeout(setNotice, SHOWN_MS[notice.outcome], null);
    return () => clearTimeout(timer);
  }, [notice]);
  return html`
    <div aria-live="polite">
      <p ref=${element} popover="manual" class=${`notice ${notice?.outcome}`}>
        ${notice && html`<${Icon} name=${notice.outcome === "done" ? "check" : "close"} /> ${notice.text}`}
      </p>
    </div>
  `;
}
