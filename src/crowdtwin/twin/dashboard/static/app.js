// The page: its panels, and the selection that they share.

import { html, render, useEffect, useMemo, useState } from "./vendor/preact-htm.js";
import { useTwin } from "./feed/twin.js";
import { Alerts, byUrgency } from "./panels/alerts.js";
import { Header } from "./panels/header.js";
import { Sources } from "./panels/sources.js";
import { Zones } from "./panels/zones.js";
import { Plan } from "./plan/plan.js";
import { placeOfAlert, shapeOf, zoneShape } from "./plan/places.js";

const WIDE = 1.3; // width over height of a plan that leaves more room below it than beside it

function App() {
  const twin = useTwin();
  const { site, state, link } = twin;

  useEffect(() => {
    const open = state?.alerts.length;
    document.title = `${open ? `(${open}) ` : ""}${site ? `${site.name} · ` : ""}crowdtwin`;
  }, [site, state]);

  return html`
    <${Header} site=${site} state=${state} link=${link} />
    ${site && state && html`<${Panels} ...${twin} />`}
  `;
}

function Panels({ site, state, forecast, history, blind, link }) {
  const [selected, setSelected] = useState({});
  const [storey, setStorey] = useState(null);
  const [time, setTime] = useState(null);
  const alerts = useMemo(
    () => byUrgency(state.alerts).map((alert) => ({ ...alert, place: placeOfAlert(site.plan, alert) })),
    [site, state],
  );

  function selectAlert(alert) {
    setSelected({ alert: alert.id });
    show(alert.place);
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

  const shared = { site, state, selected, alerts };
  return html`
    <main class=${`${layoutFor(site.plan)} ${link === "live" ? "" : "out-of-date"}`}>
      <${Alerts} ...${shared} onSelect=${selectAlert} current=${link === "live"} />
      ${site.plan &&
      html`<${Plan} ...${shared} ...${{ forecast, history, blind, time }} onTime=${setTime} onZone=${selectZone} storey=${storey} onStorey=${setStorey} onAlert=${selectAlert} />`}
      <${Zones} ...${shared} forecast=${forecast} history=${history} onSelect=${selectZone} />
      <${Sources} state=${state} />
    </main>
  `;
}

function layoutFor(plan) {
  if (!plan) return "without-plan";
  return shapeOf(plan.storeys[0]) >= WIDE ? "wide-plan" : "tall-plan";
}

render(html`<${App} />`, document.body);
