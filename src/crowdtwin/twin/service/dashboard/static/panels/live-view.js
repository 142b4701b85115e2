// One site's panels, and what they share: the selection, the moment shown and the what-if.

import { html, useEffect, useMemo, useState } from "../vendor/preact-htm.js";
import { get } from "../feed/api.js";
import { useTwin } from "../feed/twin.js";
import { usePolled } from "../hooks.js";
import { Plan } from "../plan/plan.js";
import { placeOfAlert, shapeOf, zoneShape } from "../plan/places.js";
import { Alerts, byUrgency } from "./alerts.js";
import { useEpisode } from "./alerts/episode.js";
import { HISTORY, incidentOf } from "./alerts/history.js";
import { Header } from "./header.js";
import { Notice } from "./parts/actions.js";
import { useWhatIf } from "./tools/edits.js";
import { Tools } from "./tools/tools.js";
import { Zones } from "./zones.js";

const WIDE = 1.3; // width over height of a plan that leaves more room below it than beside it
const LINKS_EVERY = 5; // s
const REPLAY_EVERY = 2;
const NOT_FOUND = 404;

export function LiveView({ sites, session }) {
  const fed = useTwin();
  const replay = useReplay();
  // The clock of a replay that has ended stands still, and rightly.
  const twin = replay?.ended && fed.link === "stalled" ? { ...fed, link: "live" } : fed;
  const { site, state, link } = twin;
  const whatIf = useWhatIf(site);
  const { load, failures = [] } = sites.find(({ name }) => name === site?.name) ?? {};
  const failing = failures
    .filter(({ is_failing }) => is_failing)
    .map(({ part, cause }) => ({ name: `${part} (retrying)`, up: false, problem: cause }));
  const links = [...failing, ...(usePolled("api/links", LINKS_EVERY).value ?? [])];
  const mayTry = session.may.includes("operate");
  const shared = { whatIf, links, load, mayTry, mayOperate: mayTry && !replay };

  useEffect(() => {
    const open = state?.alerts.length;
    document.title = `${open ? `(${open}) ` : ""}${site ? `${site.names.site} · ` : ""}crowdtwin`;
  }, [site, state]);

  return html`
    <div class=${`page ${["lost", "stalled"].includes(link) ? "out-of-date" : ""}`}>
      <${Header}
        site=${site}
        state=${state}
        link=${link}
        replay=${replay}
        sites=${sites}
        session=${session}
        ...${shared}
      />
      ${site && state && html`<${Panels} twin=${twin} ...${shared} />`}
      <${Notice} />
    </div>
  `;
}

/** Where a recording stands. A live twin has no such address, and is asked only once. */
function useReplay() {
  const [live, setLive] = useState(false);
  const { value, error } = usePolled(live ? null : "api/replay", REPLAY_EVERY);
  useEffect(() => void (error?.status === NOT_FOUND && setLive(true)), [error]);
  return value;
}

function Panels({ twin, whatIf, links, load, mayTry, mayOperate }) {
  const { site, state, forecast, history, link } = twin;
  const [selected, setSelected] = useState({});
  const [storey, setStorey] = useState(null);
  const [time, setTime] = useState(null);
  const [tool, setTool] = useState("sensors");
  const placed = (alert) => ({ ...alert, place: placeOfAlert(site.plan, alert) });
  const alerts = useMemo(() => byUrgency(state.alerts).map(placed), [site, state]);

  const episode = useEpisode(site, state, selected);
  const shownEpisode = time != null && episode?.from <= time && time <= episode.to ? episode : null;
  useLinkedAlert(state, selectAlert);

  /** One that `isRecalled` from the history is looked back on, even if it is still open. */
  function selectAlert(alert, isRecalled = false) {
    const again = selected.alert === alert.id && !isRecalled;
    setSelected(again ? {} : { alert: alert.id, incident: alert, isRecalled, zone: site.plan ? null : alert.zone });
    if (!again) show(placed(alert).place);
  }

  function selectZone(id) {
    setSelected(selected.zone === id ? {} : { zone: id });
    show(zoneShape(site.plan, id));
  }

  function show(place) {
    if (!place) return;
    setStorey(place.storey);
    document.querySelector(".plan").scrollIntoView({ block: "nearest" });
  }

  /** A what-if lasts only while its tool is open, so it is never on the screen with the real controls. */
  function openTool(name) {
    setTool(name);
    if (name !== "what-if") whatIf.end();
  }

  /** A click on the plan never changes the site: at most it brings up the door's real control. */
  function onDoor(id) {
    if (tool === "operate") return setSelected({ door: id });
    setTool("what-if");
    return whatIf.toggleDoor(id, state.doors[id]);
  }

  /** Try an option of the advice as a what-if, on the storey where it acts. */
  function preview(measures) {
    setTool("what-if");
    whatIf.preview(measures);
    show(site.plan?.features.find(({ id, kind }) => id === measures[0]?.at && kind !== "zone"));
  }

  const shared = { site, state, forecast, history, alerts, selected, time, whatIf, mayOperate, onTime: setTime };
  const lookingBack = { episode, shownEpisode };
  const onPlan = { storey, whatIf: whatIf.marks, onStorey: setStorey, onAlert: selectAlert, onZone: selectZone };
  return html`
    <main class=${`${layoutFor(site.plan)} using-${tool}`}>
      <${Alerts} ...${shared} current=${link === "live"} onSelect=${selectAlert} onPreview=${mayTry ? preview : undefined} />
      ${site.plan && html`<${Plan} ...${twin} ...${shared} ...${lookingBack} ...${onPlan} onDoor=${mayTry ? onDoor : undefined} />`}
      <${Zones} ...${shared} ...${lookingBack} onSelect=${selectZone} />
      <${Tools} ...${shared} links=${links} load=${load} mayTry=${mayTry} tool=${tool} onTool=${openTool} />
    </main>
    <${Jumps} names=${["Alerts", site.plan && "Plan", "Zones", "Tools"].filter(Boolean)} alerts=${alerts} />
  `;
}

/** Selects the alert that a link in a message names, once: a reload hours later must show the present. */
function useLinkedAlert(state, select) {
  useEffect(() => {
    const url = new URL(location);
    const id = url.searchParams.get("alert");
    if (!id) return;
    url.searchParams.delete("alert");
    window.history.replaceState(null, "", url);
    const open = state.alerts.find((alert) => alert.id === id);
    if (open) select(open);
    else get(HISTORY, { q: id }).then((rows) => rows.filter((row) => row.id === id).map(incidentOf).forEach((row) => select(row)), () => {});
  }, []);
}

/** On a phone the panels stand in one long column, and the alerts scroll out of sight. */
function Jumps({ names, alerts }) {
  const jump = (name) => document.querySelector(`section[aria-label="${name}"]`).scrollIntoView();
  const tally = alerts.length > 0 && html`<span class=${`tally ${alerts[0].severity}`}>${alerts.length}</span>`;
  return html`
    <nav class="jumps" aria-label="Panels">
      ${names.map((name) => html`<button onClick=${() => jump(name)}>${name} ${name === "Alerts" && tally}</button>`)}
    </nav>
  `;
}

function layoutFor(plan) {
  if (!plan) return "without-plan";
  return shapeOf(plan.storeys[0]) >= WIDE ? "wide-plan" : "tall-plan";
}
