// The plan of one storey at the page's time, as a stack of layers that share one view.

import { html, useMemo, useRef, useState } from "../vendor/preact-htm.js";
import { clockTime } from "../format.js";
import { useSize } from "../hooks.js";
import { selectedAlert } from "../panels/alerts/episode.js";
import { zoneAt } from "../panels/zones/series.js";
import { usePlayer } from "../time/player.js";
import { Timeline, offsetOf } from "../time/slider.js";
import { useCamera } from "./camera.js";
import { ZoomButtons } from "../zooming.js";
import { LayerSwitch, StoreySwitch, useLayers } from "./controls.js";
import { BlindSpots, Coverage, CoverageKey, sightOn } from "./coverage.js";
import { Density, DensityKey } from "./density.js";
import { useEvidence } from "./evidence.js";
import { Floor, Walls, useBackdrops } from "./floor.js";
import { Flow, FlowKey } from "./flow.js";
import { Forces, ForcesKey } from "./forces.js";
import { useGestures } from "./gestures.js";
import { Labels, labelsOf } from "./labels.js";
import { Swatch } from "./legend.js";
import { AlertMarks } from "./marks.js";
import { People, PeopleKey } from "./people.js";
import { featuresOn, placeOfAlert, shapeOf } from "./places.js";
import { useScene } from "./scene.js";
import { Targets } from "./targets.js";

// From the bottom up. One with a name is drawn only while it is switched on.
const LAYERS = [
  { Layer: Floor },
  { Layer: Coverage, name: "coverage", Key: CoverageKey },
  { Layer: Density, name: "density", Key: DensityKey },
  { Layer: BlindSpots },
  { Layer: Walls },
  { Layer: People },
  { Layer: Flow, name: "flow", Key: FlowKey },
  { Layer: Forces, name: "forces", Key: ForcesKey },
  { Layer: Targets },
  { Layer: Labels },
  { Layer: AlertMarks },
];
const CHOICES = ["density", "flow", "forces", "behaviour", "coverage"]; // the buttons; People heeds the behaviour

/**
 * `time` is seconds since the epoch, or null for now. `selected` names an `alert`, a `zone` or a `door`.
 * `whatIf` is null, or has the ids of doors supposed `closed` or `opened`, `surges` and `measures`.
 */
export function Plan(props) {
  const { site, state, alerts, time = null, episode, shownEpisode, onTime, onStorey } = props;
  const { plan } = site;
  const storeys = useMemo(() => plan.storeys.map((one, index) => ({ ...one, index })), [plan]);
  const storey = storeys.find(({ id }) => id === props.storey) ?? storeys[0];
  const stage = useRef();
  const camera = useCamera(storey, useSize(stage));
  const player = usePlayer({ time, onTime, now: state.time, back: plan.back, ahead: plan.ahead });

  const picked = selectedAlert(state, props.selected);
  const alert = picked && { ...picked, place: placeOfAlert(plan, picked) };
  const evidence = useEvidence({ alert, isRecalled: props.selected.isRecalled, episode, plan, storey, onStorey, camera, player });
  const recorded = player.clip && evidence.frames;
  const [chosen, toggle] = useLayers(CHOICES);
  // Forces say nothing of why a zone is too full.
  const ofForces = recorded && alert?.x != null ? { forces: true, flow: false } : {};
  const [choice, onChoice] = useState("Both");

  const scene = useScene({ ...props, player, layers: { ...chosen, ...ofForces }, recorded });
  const fixed = scene.field ? { ...ofForces, density: true, flow: false } : ofForces;
  const layers = { ...chosen, ...fixed };
  const sight = useMemo(() => sightOn(plan, storey, scene.coverage), [plan, storey, scene.coverage]);
  const pictures = useBackdrops(site).filter((picture) => picture.storey === storey.id);
  const counts = useMemo(
    () => new Map(site.zones.map(({ id }, at) => [id, zoneAt(props, at, time).count])),
    [state, time, shownEpisode],
  );
  const marks = marksOf(plan, scene.era === "past" ? (scene.alerts ?? []) : alerts, alert);
  const drawn = { plan, storey, camera, view: camera.view, scene, sight, pictures, counts, marks };
  const labels = camera.view && labelsOf({ ...props, ...drawn, layers });
  const shared = { ...props, ...drawn, labels, layers, choice, onChoice };
  const shown = camera.view ? LAYERS.filter(({ name }) => !name || layers[name]) : [];

  return html`
    <section class=${`panel plan era-${player.era}`} aria-label="Plan">
      <div class="toolbar">
        <${StoreySwitch} plan=${plan} shown=${storey} alerts=${alerts} onStorey=${onStorey} />
        <${LayerSwitch} layers=${layers} fixed=${fixed} onToggle=${toggle} />
      </div>
      <div class="frame" style=${{ "--shape": shapeOf(storey) }}>
        <div
          class=${`stage ${camera.zoomed ? "zoomed" : ""}`}
          ref=${stage}
          tabindex="0"
          role="group"
          aria-label="Map. The arrow keys move it, plus and minus zoom, and zero shows all."
          ...${useGestures(camera)}
        >
          ${shown.map(({ Layer }) => html`<${Layer} key=${Layer.name} ...${shared} />`)}
        </div>
        <${Notices} ...${shared} player=${player} evidence=${evidence} />
        <${ZoomButtons}
          showAll="Show the whole storey"
          isWidest=${!camera.zoomed}
          onZoom=${(factor) => camera.nudge({ factor })}
          onShowAll=${camera.showAll}
        />
      </div>
      <ul class="keys" aria-label="Legend">
        <${PeopleKey} ...${shared} />
        ${featuresOn(plan, storey, "coverage").length > 0 && html`<${Swatch} name="unseen">out of sight<//>`}
        ${sight.silent.length > 0 && html`<${Swatch} name="silent">unknown: sensor silent<//>`}
        ${shown.map(({ Key, name }) => Key && html`<${Key} key=${name} ...${shared} />`)}
      </ul>
      <${Timeline} player=${player} timezone=${site.timezone} alerts=${[...state.ended, ...alerts]} />
    </section>
  `;
}

/** The alerts to ring: those open at the time shown, and the selected one. */
function marksOf(plan, open, selected) {
  const marks = open.map((alert) => ({ ...alert, place: placeOfAlert(plan, alert) }));
  return !selected || open.some(({ id }) => id === selected.id) ? marks : [{ ...selected, over: true }, ...marks];
}

function Notices({ site, player, scene, evidence, whatIf }) {
  const { era, clip, time } = player;
  const title = era === "future" ? "Forecast" : clip ? "Evidence" : "Replay";
  return html`
    <div class="notices">
      ${
        era !== "live" &&
        html`<p class="not-now"><b>${title}</b> ${clockTime(time, site.timezone)} · ${offsetOf(player)} · not live</p>`
      }
      ${scene.missing && html`<p>${scene.missing}</p>`}
      ${whatIf && era === "future" && html`<p>These people are forecast without the what-if.</p>`}
      ${evidence.lacking && !clip && html`<p>Nothing is kept of how this alert began.</p>`}
      ${evidence.replay && !clip && html`<button onClick=${evidence.replay}>Play the evidence</button>`}
    </div>
  `;
}
