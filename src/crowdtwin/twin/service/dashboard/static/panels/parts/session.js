// Leaving a session, or getting one that may do more.

import { html } from "../../vendor/preact-htm.js";
import { PREFIX, post, promptly, signInAddress } from "../../feed/api.js";
import { tell } from "./actions.js";
import { IconButton } from "./controls.js";

export function Session({ session }) {
  async function signOut() {
    const sent = post("api/session/signout", {}, { ...promptly(), headers: PREFIX });
    if (await tell(sent, "Signed out.", ({ message }) => `You are still signed in. ${message}`)) location.assign(signInAddress());
  }
  const viewOnly = session.may.includes("view") && !session.may.includes("operate");
  return html`
    ${viewOnly && html`<a class="button bare" href=${signInAddress()} title="Sign in to operate">View only</a>`}
    ${session.signed_in && html`<${IconButton} icon="sign-out" label="Sign out" onClick=${signOut} />`}
  `;
}
