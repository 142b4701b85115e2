// A what-if beside the unchanged forecast.

import { html } from "../../vendor/preact-htm.js";
import { nameOfDoor, nameOfZone } from "../../feed/names.js";
import { clockTime, duration, epochSeconds, headCount, signed } from "../../format.js";
import { SeverityIcon } from "../alerts/severity.js";
import { Table } from "../parts/controls.js";

const MOST_ROWS = 8; // those that change most

export function Comparison({ site, result: { unchanged, changed }, evacuation }) {
  const last = changed.peak_density.at(-1);
  const ahead = duration(last.horizon);
  const both = (figure) => [figure(unchanged), html`<b>${figure(changed)}</b>`];
  const density = ({ peak_density: peaks }) => peaks.at(-1).density?.toFixed(1) ?? "–";
  const whole = [
    evacuation && [
      "minutes to clear",
      ...both(({ time_to_clear: { seconds } }) => (seconds == null ? "–" : minutes(seconds))),
    ],
    last.density != null && ["peak people/m²", ...both(density)],
  ].filter(Boolean);
  const capacities = new Map(site.zones.map(({ id, capacity }) => [id, capacity]));
  const peaks = ({ occupancy }) => highestBy("zone", occupancy, "peak");
  const cutOff = [...highestBy("zone", changed.occupancy, "cut_off")]
    .filter(([, people]) => people >= 0.5)
    .map(([zone, people]) => `${headCount(people)} in ${nameOfZone(zone)}`);
  const outer = new Set(site.passages.filter((passage) => passage.is_door && !passage.from).map(({ id }) => id));
  const leaving = ({ flows }) =>
    highestBy(
      "place",
      flows.filter(({ place, direction }) => direction === "out" && outer.has(place)),
    );
  const table = (label, figures, limits, nameOf) =>
    html`<${Changes} label=${label} before=${figures(unchanged)} after=${figures(changed)} limits=${limits} nameOf=${nameOf} />`;
  return html`
    <div class="comparison">
      ${whole.length > 0 && html`<${Table} label="Whole site" columns=${["", "unchanged", "what-if", ""]} rows=${whole.map((row) => [...row, ""])} />`}
      ${evacuation && changed.time_to_clear.seconds == null && html`<p class="problem">The site is not known to be clear within ${ahead}.</p>`}
      ${cutOff.length > 0 && html`<p class="problem">No way out for ${cutOff.join(", ")}.</p>`}
      ${table(`peak in ${ahead}`, peaks, capacities, nameOfZone)} ${table("leave by", leaving, new Map(), nameOfDoor)}
      <p class="quiet">From the state at ${clockTime(epochSeconds(last.time), site.timezone)}.</p>
    </div>
  `;
}

const minutes = (seconds) =>
  `${Math.floor(Math.round(seconds) / 60)}:${String(Math.round(seconds) % 60).padStart(2, "0")}`;

/** The highest `figure` among the rows that share a `key`. */
function highestBy(key, rows, figure = "count") {
  const counts = new Map();
  for (const { [key]: name, [figure]: count } of rows)
    if (count != null) counts.set(name, Math.max(counts.get(name) ?? 0, count));
  return counts;
}

function Changes({ label, before, after, limits, nameOf }) {
  const change = (name) => Math.round(after.get(name)) - Math.round(before.get(name));
  const isOver = (name, counts) => Math.round(counts.get(name)) > (limits.get(name) ?? Infinity);
  const cell = (name, counts) =>
    html`${isOver(name, counts) && html`<${SeverityIcon} severity="critical" aria-label="over capacity" />`}
    ${headCount(counts.get(name))}`;
  const names = [...after.keys()].filter((name) => before.has(name));
  names.sort((a, b) => isOver(b, after) - isOver(a, after) || Math.abs(change(b)) - Math.abs(change(a)));
  const rows = names
    .slice(0, MOST_ROWS)
    .map((name) => [nameOf(name), cell(name, before), html`<b>${cell(name, after)}</b>`, signed(change(name))]);
  return (
    rows.length > 0 &&
    html`<${Table} label=${label} columns=${[label, "unchanged", "what-if", "change"]} rows=${rows} />`
  );
}
