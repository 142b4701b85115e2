// One zone: its count against its capacity, its past, its forecast, and how good that has been.

import { html, useEffect, useRef } from "../../vendor/preact-htm.js";
import { IconButton } from "../parts/controls.js";
import { Chart } from "./chart.js";
import { Basis, Count, Gauge, Outlook, standing } from "./figure.js";
import { Record } from "./skill.js";

/** A ref for an element that comes into view when `selected`, if its own panel scrolls. */
export function useRevealed(selected) {
  const element = useRef();
  useEffect(() => {
    const panelsScroll = document.documentElement.scrollHeight <= innerHeight;
    if (selected && panelsScroll) element.current.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [selected]);
  return element;
}

export function Card({ place, site, span, time, skills, selected, onSelect, onDetails }) {
  const figure = standing(place, time);
  const chosen = selected.zone === place.id;
  return html`
    <li
      ref=${useRevealed(chosen)}
      class=${`card zone ${figure.signal} ${chosen ? "selected" : ""} ${place.changed ? "trial" : ""}`}
    >
      <div class="heading">
        <h3>
          <button class="whole-card" aria-pressed=${chosen} onClick=${() => onSelect(place.id)}>${place.name}</button>
        </h3>
        <${IconButton} icon="expand" label=${`Details of ${place.name}`} onClick=${() => onDetails(place.id)} />
      </div>
      <${Count} place=${place} figure=${figure} />
      <${Gauge} share=${figure.share} />
      <${Basis} figure=${figure} />
      <${Chart}
        place=${place}
        span=${span}
        time=${time}
        timezone=${site.timezone}
        onClick=${() => onDetails(place.id)}
      />
      <${Outlook} place=${place} span=${span} timezone=${site.timezone} />
      <${Record} skill=${skills.get(place.id)} />
    </li>
  `;
}
