// How good a zone's forecasts have been, beside the guess that nothing changes.

import { html } from "../../vendor/preact-htm.js";
import { duration, headCount, measure, percent } from "../../format.js";
import { Table } from "../parts/controls.js";

const LEAST_ERROR = 0.05; // people; errors below it are too small to compare
const LEAST_GAIN = 0.03;

const people = (error) => measure(Number(error.toFixed(1)));

function verdict({ error, persistence_error: unchanged }) {
  const gain = 1 - error / unchanged;
  if (unchanged < LEAST_ERROR) return error < LEAST_ERROR ? "the same" : "worse";
  return Math.abs(gain) < LEAST_GAIN ? "the same" : `${percent(Math.abs(gain))} ${gain > 0 ? "better" : "worse"}`;
}

/** One line, for the furthest horizon that has been checked. */
export function Record({ skill = [] }) {
  const row = skill.at(-1);
  if (!row) return html`<p class="quiet spread record">forecast not yet checked</p>`;
  return html`
    <p
      class="quiet spread record"
      title=${`Mean error of past forecasts ${duration(row.horizon)} ahead. Against “no change”: ${verdict(row)}.`}
    >
      <span>usual error at ${duration(row.horizon)}</span> <span>±${people(row.error)}</span>
    </p>
  `;
}

export function Skill({ skill = [] }) {
  const columns = ["ahead", "usual error", "against “no change”", "inside 80% band", "checked"];
  const rows = skill.map((row) => [
    duration(row.horizon),
    `±${people(row.error)}`,
    verdict(row),
    percent(row.band_coverage),
    headCount(row.verified),
  ]);
  return html`
    <div>
      <h3>How good the forecast has been</h3>
      ${rows.length ? html`<${Table} label="Forecast skill" columns=${columns} rows=${rows} />` : html`<p class="nothing">No forecast has come due yet.</p>`}
      ${skill.some(({ basis }) => basis === "inferred") && html`<p class="quiet">Checked against inferred counts, not measured ones.</p>`}
    </div>
  `;
}
