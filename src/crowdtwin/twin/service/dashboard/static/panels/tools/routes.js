// @ts-check
// The routes by which alerts reach people, how each stands, and a test of one.

import { html, useEffect, useState } from "../../vendor/preact-htm.js";
import { deadline, post } from "../../feed/api.js";
import { duration, headCount } from "../../format.js";
import { usePolled } from "../../hooks.js";
import { sender } from "../parts/actions.js";

const POLL_SECONDS = 5;
const OUTCOME_MS = 30_000; // after which the links speak for themselves again

/**
 * @typedef {{ up: boolean | null, problem: string | null, waiting: number }} Link
 * @typedef {{ id: string, services: string[], on_duty: boolean, standby: boolean, escalate_after: number | null,
 *   escalate_to: string | null, links: Link[] }} Route
 * @typedef {{ delivered: boolean, problems: string[] }} Outcome
 */

export function Routes() {
  const { value: routes = [] } = /** @type {{ value?: Route[] }} */ (usePolled("api/routes", POLL_SECONDS));
  if (!routes.length) return null;
  return html`
    <h3>Routes</h3>
    <ul class="rows" aria-label="Routes">${routes.map((route) => html`<${RouteRow} key=${route.id} route=${route} />`)}</ul>
  `;
}

/** @param {{ route: Route }} props */
function RouteRow({ route }) {
  const [outcome, setOutcome] = useState(/** @type {Outcome | "sending" | null} */ (null));
  async function test() {
    setOutcome("sending");
    const failed = (/** @type {Error} */ { message }) => ({ delivered: false, problems: [message] });
    setOutcome(await post("api/routes/test", { route: route.id, by: sender() }, { headers: deadline() }).catch(failed));
  }
  const tested = outcome === "sending" ? null : outcome;
  useEffect(() => {
    const timer = tested ? setTimeout(() => setOutcome(null), OUTCOME_MS) : undefined;
    return () => clearTimeout(timer);
  }, [tested]);
  const problems = tested?.problems.length ? tested.problems : route.links.flatMap(({ problem }) => problem ?? []);
  return html`
    <li>
      <p class="row">
        <span class="name">${route.id}</span>
        <button class="button" aria-label=${`Test ${route.id}`} disabled=${outcome === "sending"} onClick=${test}>
          ${outcome === "sending" ? "Sending…" : "Test"}
        </button>
      </p>
      <p class="quiet">${particulars(route).join(" · ")}</p>
      <div role="status">
        ${tested?.delivered && html`<p>The test was sent. Check that it has arrived.</p>`}
        ${[...new Set(problems)].map((problem) => html`<p class="problem">${problem}</p>`)}
      </div>
    </li>
  `;
}

/** @param {Route} route */
function particulars({ services, on_duty, standby, escalate_after, escalate_to, links }) {
  const waiting = links.reduce((sum, link) => sum + link.waiting, 0);
  return [
    ...new Set(services),
    !on_duty && "off duty",
    standby && "on standby",
    escalate_after && `then ${escalate_to} after ${duration(escalate_after)}`,
    waiting > 0 && `${headCount(waiting)} waiting`,
  ].filter(Boolean);
}
