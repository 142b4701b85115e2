// The view of a site with counters alone: the whole site's day, its rooms by building and storey, and its doors.

import { html, useMemo, useState } from "../../vendor/preact-htm.js";
import { counted, headCount, signed } from "../../format.js";
import { TimeSlider } from "../../time/slider.js";
import { SeverityIcon } from "../alerts/severity.js";
import { Choice, IconButton, Search, matches } from "../parts/controls.js";
import { Card, useRevealed } from "./card.js";
import { Chart } from "./chart.js";
import { Key } from "./details.js";
import { Flows } from "./doors.js";
import { Basis, Count, Gauge, Outlook, atLeast, standing, widestGap } from "./figure.js";
import { capacityOf, sumOf } from "./series.js";
import { Record } from "./skill.js";

const MOST_CARDS = 6; // more rooms than that get a tile each
const ORDERS = [
  ["place", "By place"],
  ["load", "Fullest first"],
];

export function Rooms(shared) {
  const { site, state, forecast, places, outermost } = shared;
  const whole = useMemo(() => wholeOf(outermost), [outermost]);
  const rooms = places.filter(({ parts }) => !parts);
  const doors = site.passages.filter((passage) => passage.is_door);
  const cards = places.filter((place) => place !== whole);
  return html`
    <${Whole} ...${shared} place=${whole} rooms=${rooms} />
    <div class="scrolled">
      ${
        cards.length <= MOST_CARDS
          ? cards.length > 0 &&
            html`<ul class="cards">
              ${cards.map((place) => html`<${Card} key=${place.id} ...${shared} place=${place} onSelect=${shared.onDetails} />`)}
            </ul>`
          : html`<${Tiles} ...${shared} top=${whole.parts} rooms=${rooms} />`
      }
      ${
        doors.length > 0 &&
        html`<div class="panel">
          <h2>Doors</h2>
          <${Flows} doors=${doors} state=${state} forecast=${forecast} />
        </div>`
      }
    </div>
  `;
}

const wholeOf = (parts) => (parts.length > 1 ? { ...sumOf(parts), capacity: capacityOf(parts), parts } : parts[0]);

function Whole({ site, state, place, rooms, span, time, ranges, skills, episode, onTime, onDetails }) {
  const figure = standing(place, time);
  const figures = rooms.map((room) => standing(room, time));
  const unknown = figures.filter(({ count }) => count == null).length;
  const tallies = [
    ["in use", figures.filter(({ count }) => count >= 0.5).length],
    ["nearly full", figures.filter(({ signal }) => signal === "nearly-full").length, "warning"],
    ["over capacity", figures.filter(({ signal }) => signal === "over-capacity").length, "critical"],
    ["unknown", unknown, "warning"],
  ];
  return html`
    <div class=${`panel whole ${figure.signal} ${place.changed ? "trial" : ""}`} role="group" aria-label="Whole site">
      <div class="heading">
        <h2>${place.name ?? "Whole site"}</h2>
        <${Key} trial=${Boolean(place.changed)} />
        <${Choice} ...${ranges} />
        ${place.id && html`<${IconButton} icon="expand" label=${`Details of ${place.name}`} onClick=${() => onDetails(place.id)} />`}
      </div>
      <div class="zone">
        <${Count} place=${place} figure=${figure} />
        <${Gauge} share=${figure.share} />
        <${Basis} figure=${figure} />
        <${Outlook} place=${place} span=${span} timezone=${site.timezone} />
        ${figure.partial && html`<p class="problem quiet">Leaves out ${counted(unknown, "zone")} with no count.</p>`}
        ${
          rooms.length > 1 &&
          html`<dl>
            ${tallies.map(
              ([name, zones, signal]) =>
                html`<div class=${zones ? signal : ""}>
                  <dt>${name}</dt>
                  <dd>${zones}</dd>
                </div>`,
            )}
          </dl>`
        }
        ${place.id && !place.parts && html`<${Record} skill=${skills.get(place.id)} />`}
      </div>
      <${Chart} place=${place} span=${span} time=${time} timezone=${site.timezone} />
      <${TimeSlider}
        time=${time}
        onTime=${onTime}
        clip=${episode}
        now=${state.time}
        back=${span.back}
        ahead=${span.ahead}
        timezone=${site.timezone}
      />
    </div>
  `;
}

function Tiles({ top, rooms, ...shared }) {
  const [typed, setTyped] = useState("");
  const [order, setOrder] = useState("place");
  const load = (room) => standing(room, shared.time).share ?? -1;
  const found = matching(top, typed);
  const members = order === "load" ? found.flatMap(roomsOf).sort((a, b) => load(b) - load(a)) : found;
  const letters = longestName(members);
  return html`
    <div class="panel rooms" style=${{ "--letters": letters }}>
      <div class="heading">
        <h2>${counted(rooms.length, "zone")}</h2>
        <${Search} label="Find a zone" value=${typed} onType=${setTyped} />
        <${Choice} label="Order" options=${ORDERS} value=${order} onChoose=${setOrder} />
      </div>
      <${Level} ...${shared} members=${members} />
      ${found.length === 0 && html`<p class="nothing">No zone matches.</p>`}
    </div>
  `;
}

/** The places whose name or id holds what was typed. A building or a storey comes with all that is in it. */
const matching = (places, typed) =>
  places.flatMap((place) =>
    matches(place.name, typed) || matches(place.id, typed) ? [place] : matching(place.parts ?? [], typed),
  );

/** A name without the group's, by which it was told from others and which stands beside it here. */
const nameWithin = ({ name }, group) =>
  group && name.endsWith(`, ${group.name}`) ? name.slice(0, -group.name.length - 2) : name;

const longestName = (members, group) =>
  Math.max(0, ...members.map((one) => (one.parts ? longestName(one.parts, one) : nameWithin(one, group).length)));

const roomsOf = (place) => place.parts?.flatMap(roomsOf) ?? [place];

/** The groups among `members`, each beside what is within it, and then the single rooms. */
function Level({ members, ...shared }) {
  const { groups = [], rooms = [] } = Object.groupBy(members, ({ parts }) => (parts ? "groups" : "rooms"));
  const holdsGroups = (group) => group.parts.some(({ parts }) => parts);
  return html`
    ${groups.map(
      (group) => html`
        <div key=${group.id} class=${`group ${holdsGroups(group) ? "outer" : ""}`} role="group" aria-label=${group.name}>
          <ul class="total">
            <${Tile} ...${shared} place=${group} />
          </ul>
          <div><${Level} ...${shared} members=${group.parts} within=${group} /></div>
        </div>
      `,
    )}
    ${
      rooms.length > 0 &&
      html`<ul class="tiles">
        ${rooms.map((room) => html`<${Tile} key=${room.id} ...${shared} place=${room} />`)}
      </ul>`
    }
  `;
}

function Tile({ place, within, time, alerts, selected, onDetails }) {
  const figure = standing(place, time);
  const chosen = selected.zone === place.id;
  const severity =
    alerts.find(({ zone }) => time == null && zone === place.id)?.severity ??
    { "over-capacity": "critical", "nearly-full": "warning" }[figure.signal];
  const gap = place.changed?.length > 0 && widestGap(place);
  const change = gap && Math.round(gap.count) - Math.round(gap.before);
  return html`
    <li
      ref=${useRevealed(chosen)}
      class=${`tile ${figure.signal} at-${figure.basis} ${figure.count < 0.5 ? "empty" : ""} ${chosen ? "selected" : ""}`}
    >
      <h3><button class="whole-card" onClick=${() => onDetails(place.id)}>${nameWithin(place, within)}</button></h3>
      <p>
        <strong>${figure.count == null ? "?" : atLeast(figure) + headCount(figure.count)}</strong>
        ${place.capacity && html`<span class="quiet">/ ${headCount(place.capacity)}</span>`}
        ${change ? html`<b class="aside changed">${signed(change)}</b>` : severity && html`<${SeverityIcon} severity=${severity} />`}
      </p>
      <${Gauge} share=${figure.share} />
    </li>
  `;
}
