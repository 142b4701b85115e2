// The zones: a card each beside a plan, or a view of their own on a site without one.

import { html, useMemo, useState } from "../vendor/preact-htm.js";
import { clockTime, counted } from "../format.js";
import { usePolled } from "../hooks.js";
import { Choice } from "./parts/controls.js";
import { Card } from "./zones/card.js";
import { Details, Key } from "./zones/details.js";
import { usePlaces, useRange } from "./zones/places.js";
import { Rooms } from "./zones/rooms.js";

const SKILL_EVERY = 15; // s

export function Zones(props) {
  const { site, history } = props;
  const [range, ranges] = useRange(site, history);
  const { places, outermost, span } = usePlaces(props, range);
  const skill = usePolled("api/skill", SKILL_EVERY).value;
  const skills = useMemo(() => Map.groupBy(skill ?? [], ({ zone }) => zone), [skill]);
  const [opened, setOpened] = useState(null);
  const detailed = places.find(({ id }) => id === opened);
  const shared = { ...props, places, outermost, span, ranges, skills, onDetails: setOpened };
  return html`
    <section class="zones" aria-label="Zones">
      ${places.length === 0 ? html`<p class="panel nothing">This site has no zones.</p>` : html`<${site.plan ? Cards : Rooms} ...${shared} />`}
      ${detailed && html`<${Details} ...${shared} place=${detailed} onClose=${() => setOpened(null)} />`}
    </section>
  `;
}

function Cards(shared) {
  const { site, places, time, ranges, whatIf } = shared;
  return html`
    <div class="heading">
      <h2>${counted(places.length, "zone")} ${time != null && html`<span class="moment">at ${clockTime(time, site.timezone)}</span>`}</h2>
      <${Key} trial=${Boolean(whatIf.result)} />
      <${Choice} ...${ranges} />
    </div>
    <ul class="cards scrolled">
      ${places.map((place) => html`<${Card} key=${place.id} ...${shared} place=${place} />`)}
    </ul>
  `;
}
