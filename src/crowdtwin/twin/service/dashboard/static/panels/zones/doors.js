// The people through each door: counted in the last hour, and forecast.

import { html } from "../../vendor/preact-htm.js";
import { nameOfDoor, nameOfZone } from "../../feed/names.js";
import { duration, headCount } from "../../format.js";
import { Table } from "../parts/controls.js";
import { PASSAGES, entryOf, passageOf } from "../parts/passages.js";

const UNKNOWN = [null, null];

/** The busiest first. */
export function Flows({ doors, state, forecast }) {
  const counted = (id) => entryOf(state.passed, id) ?? UNKNOWN;
  const expected = (id) => entryOf(forecast?.flows ?? {}, id) ?? UNKNOWN;
  const traffic = ({ id }) => counted(id).reduce((sum, people) => sum + people, 0);
  const most = Math.max(1, ...doors.flatMap(({ id }) => [...counted(id), ...expected(id)]));
  const way = (people, name) =>
    html`<span class="way" style=${{ "--share": people / most }}>${headCount(people)} ${name}</span>`;
  const inAndOut = ([entered, left]) => html`<div class="ways">${way(entered, "in")} ${way(left, "out")}</div>`;
  const rows = doors
    .toSorted((a, b) => traffic(b) - traffic(a))
    .map(({ id, into, from }) => {
      const passage = passageOf(state, id);
      const name = html`${nameOfDoor(id)} ${passage !== "open" && html`<span class="pill">${PASSAGES[passage]}</span>`}
        <span class="quiet sides">${nameOfZone(from) ?? "outside"} → ${nameOfZone(into) ?? "the floor"}</span>`;
      return [name, inAndOut(counted(id)), inAndOut(expected(id))];
    });
  const columns = [
    "door",
    "counted, last hour",
    forecast ? `forecast, next ${duration(forecast.flow_horizon)}` : "forecast",
  ];
  return html`<div class="flows"><${Table} label="Doors" columns=${columns} rows=${rows} /></div>`;
}
