// Exchanges a token for a cookie, and goes back to the page that asked for it.

import { PREFIX, promptly } from "../feed/api.js";

const [form, token, button, refusal, standing] = ["form", "#token", "button", "#refusal", "#standing"].map(
  (selector) => document.querySelector(selector),
);

/** Never another service's page, whatever the link that led here says. */
function destination() {
  const query = new URLSearchParams(location.search);
  const home = new URL(query.has("site") ? `./?${new URLSearchParams({ site: query.get("site") })}` : "./", location);
  try {
    const next = new URL(query.get("next") ?? home, location);
    return next.href.startsWith(new URL("./", location).href) ? next : home;
  } catch {
    return home;
  }
}

/** Gives the cause of a refusal, or null. */
async function signIn() {
  try {
    const reply = await fetch("api/session", {
      method: "POST",
      headers: { "Content-Type": "application/json", ...PREFIX },
      ...promptly(),
      body: JSON.stringify({ token: token.value }),
    });
    if (!reply.ok) return (await reply.json()).detail;
    return (await fetch("api/session")).ok ? null : "this browser refuses the cookie: allow cookies for this address";
  } catch {
    return "the service does not answer: try again";
  }
}

form.onsubmit = async (event) => {
  event.preventDefault();
  button.disabled = true;
  refusal.textContent = "";
  const cause = await signIn();
  if (cause === null) return location.replace(destination());
  refusal.textContent = `${cause}.`;
  button.disabled = false;
  token.select();
};

if (new URLSearchParams(location.search).has("ended")) standing.prepend("Your sign-in has ended. ");

const reply = await fetch("api/session").catch(() => null);
if (reply?.ok) {
  const { may, signed_in: isSignedIn } = await reply.json();
  if (!isSignedIn && may.includes("operate")) location.replace(destination());
  else if (!may.includes("operate")) standing.textContent = "You may view. To make changes, give the token for operating.";
}
