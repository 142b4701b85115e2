// Pieces of several panels.

import { html } from "../../vendor/preact-htm.js";
import { duration, storeyName } from "../../format.js";
import { sentence } from "../tools.js";

export const Finding = ({ severity, cause }) => html`<p class=${`finding ${severity}`}>${sentence(cause)}</p>`;

export const storeyOptions = (draft) => draft.storeys.map((name) => [name, storeyName(name)]);

/** Whether something has been heard, `ago` seconds ago. Until it is saved, the twin does not know it. */
export function Sign({ isSaved, ago, children }) {
  const isHeard = isSaved && ago != null;
  const text = !isSaved
    ? "Save, and the twin starts to listen."
    : isHeard
      ? `Heard ${duration(ago)} ago`
      : "Listening. Nothing heard yet.";
  return html`<p class=${`sign ${isHeard ? "heard" : isSaved ? "waiting" : ""}`}>${text}${isHeard && children}</p>`;
}

/** A reason against a name that is empty, or that one of `others` has. */
export const nameObjection = (others) => (name) =>
  !name ? "It needs a name." : others.includes(name) && `The name ${name} is taken.`;
