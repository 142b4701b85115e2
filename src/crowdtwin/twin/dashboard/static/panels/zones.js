// A card for each zone: its count against its capacity, its recent past and its forecast.

import { html, useMemo } from "../vendor/preact-htm.js";
import { duration, headCount, range } from "../format.js";
import { Chart } from "./chart.js";

const NEARLY_FULL = 0.8; // of capacity

export function Zones({ site, state, forecast, history, selected, onSelect }) {
  const cards = () =>
    site.zones.map(
      (zone, index) => html`
        <${Zone}
          key=${zone.id}
          zone=${zone}
          now=${state.zones[index]}
          past=${history && { ...history, counts: history.counts[index] }}
          ahead=${aheadFor(forecast, index, state.time)}
          selected=${selected.zone === zone.id}
          onSelect=${onSelect}
        />
      `,
    );
  return html`
    <section class="zones" aria-label="Zones">
      <h2 class="for-screen-readers">Zones</h2>
      ${site.zones.length === 0 && html`<p class="panel nothing">This site has no zones.</p>`}
      <ul>
        ${useMemo(cards, [site, state, selected])}
      </ul>
    </section>
  `;
}

/** One zone's forecast, without the horizons that are unknown or already past. */
function aheadFor(forecast, zone, now) {
  if (!forecast) return [];
  const { time, horizons, count, low, high } = forecast;
  return horizons
    .map((horizon, at) => ({
      horizon,
      time: time + horizon,
      count: count[zone][at],
      low: low[zone][at],
      high: high[zone][at],
    }))
    .filter((point) => point.count != null && point.time > now);
}

function Zone({ zone, now, past, ahead, selected, onSelect }) {
  const share = zone.capacity && now.count != null ? now.count / zone.capacity : null;
  const load = share > 1 ? "over capacity" : share >= NEARLY_FULL ? "nearly full" : "";
  const last = ahead.at(-1);
  return html`
    <li class=${`card zone ${load.replace(" ", "-")} ${selected ? "selected" : ""}`}>
      <h3><button aria-pressed=${selected} onClick=${() => onSelect(zone.id)}>${zone.id}</button></h3>
      <p class="figure">
        <strong>${headCount(now.count)}</strong>
        ${zone.capacity && html`<span class="quiet">of ${headCount(zone.capacity)}</span>`}
        ${load && html`<span class="aside load">${load}</span>`}
      </p>
      <div class=${`gauge ${zone.capacity ? "" : "unset"}`}>
        <div style=${{ width: `${100 * Math.min(share, 1)}%` }}></div>
      </div>
      <p class="quiet spread">
        <span class=${`basis ${now.basis}`}>${now.basis}</span>
        ${now.high - now.low >= 1 && html`<span>${range(now.low, now.high)}</span>`}
      </p>
      <${Chart} now=${now} past=${past} ahead=${ahead} capacity=${zone.capacity} />
      <p class="quiet spread outlook">
        ${last
          ? html`
              <span>in ${duration(last.horizon)} <b>${headCount(last.count)}</b></span>
              <span>${range(last.low, last.high)}</span>
            `
          : "no forecast"}
      </p>
    </li>
  `;
}
