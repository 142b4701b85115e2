// Leaving a session, or getting one that may do more.

import { html } from "../../vendor/preact-htm.js";
import { post, signInAddress } from "../../feed/api.js";
import { IconButton } from "./controls.js";

export function Session({ session }) {
  async function signOut() {
    await post("api/session/signout");
    location.assign(signInAddress());
  }
  const viewOnly = session.may.includes("view") && !session.may.includes("operate");
  return html`
    ${viewOnly && html`<a class="button bare" href=${signInAddress()} title="Sign in to operate">View only</a>`}
    ${session.signed_in && html`<${IconButton} icon="sign-out" label="Sign out" onClick=${signOut} />`}
  `;
}
