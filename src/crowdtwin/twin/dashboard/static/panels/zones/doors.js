// The people through each door: counted in the last hour, and forecast.

import { html } from "../../vendor/preact-htm.js";
import { duration, headCount } from "../../format.js";
import { Table } from "../parts/controls.js";
import { PASSAGES, entryOf, passageOf } from "../parts/passages.js";

const UNKNOWN = [null, null];

/** The busiest first. */
export function Flows({ doors, state, forecast }) {
  const traffic = ({ id }) => (entryOf(state.passed, id) ?? UNKNOWN).reduce((sum, people) => sum + people, 0);
  const inAndOut = ([entered, left] = UNKNOWN) => html`<span class="way">${headCount(entered)} in</span><span class="way">${headCount(left)} out</span>`;
  const rows = doors
    .toSorted((a, b) => traffic(b) - traffic(a))
    .map(({ id, into, from }) => {
      const passage = passageOf(state, id);
      const name = html`${id} ${passage !== "open" && html`<span class="pill">${PASSAGES[passage]}</span>`}
        <span class="quiet sides">${from ?? "outside"} → ${into ?? "the floor"}</span>`;
      return [name, inAndOut(entryOf(state.passed, id)), inAndOut(entryOf(forecast?.flows ?? {}, id))];
    });
  const columns = ["door", "counted, last hour", forecast ? `forecast, next ${duration(forecast.flow_horizon)}` : "forecast"];
  return html`<div class="flows"><${Table} label="Doors" columns=${columns} rows=${rows} /></div>`;
}
