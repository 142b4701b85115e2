// A door's counter: what to send, where to, and whether it has been heard.

import { html } from "../../vendor/preact-htm.js";
import { address } from "../../feed/api.js";
import { capitalised, headCount } from "../../format.js";
import { Choice, Copyable, TextField, Tick } from "../fields.js";
import * as drafts from "../model/draft.js";
import { useAnswer } from "../model/live.js";
import { Finding, Sign, nameObjection } from "./common.js";

const MAKES = {
  axis: "Axis",
  hikvision: "Hikvision",
  milesight: "Milesight",
  "milesight-lorawan": "Milesight over LoRaWAN",
  onvif: "ONVIF",
  xovis: "Xovis",
};

export const makeName = (format) => MAKES[format] ?? capitalised(format);

const forShell = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
const forTopic = (name) => name.replace(/[/+#%]/g, (letter) => `%${letter.charCodeAt(0).toString(16).toUpperCase()}`);

export function Counter({ editor }) {
  const { draft, part: door, heard, edit } = editor;
  const lines = draft.sensors.flatMap((sensor) =>
    Object.keys(sensor.doors).flatMap((line) => (sensor.doors[line] === door.id ? [{ sensor, line }] : [])),
  );
  const last = heard.doors[door.id]?.line == null && heard.doors[door.id]; // a maker's counter has its own panel
  const isSaved = editor.saved.shapes.some((shape) => shape.kind === "door" && shape.id === door.id);

  function attach(choice) {
    const [how, name] = JSON.parse(choice);
    if (how === "new") {
      const id = drafts.freeName(name, draft.sensors);
      return edit((old) =>
        drafts.add(old, "sensors", drafts.newSensor(id, name, { doors: { [drafts.FIRST_LINE]: door.id } })),
      );
    }
    const { key, doors } = draft.sensors.find((sensor) => sensor.id === name);
    const numbers = Array.from({ length: Object.keys(doors).length + 1 }, (_, at) => String(at + 1));
    const line = [...(heard.sensors[name]?.lines ?? []), ...numbers].find((one) => !(one in doors));
    edit((old) => drafts.change(old, key, { doors: { ...doors, [line]: door.id } }));
  }

  const listed = draft.sensors.filter((sensor) => sensor.format in MAKES || sensor.format === "generic");
  const options = [
    ["", "Choose…"],
    ...listed.map((sensor) => [JSON.stringify(["listed", sensor.id]), Object.keys(sensor.doors).length ? `Another line of ${sensor.id}` : sensor.id]),
    ...Object.entries(MAKES).map(([format, name]) => [JSON.stringify(["new", format]), name]),
  ];
  return html`
    <section aria-label="Counter">
      <h2>Counter</h2>
      ${(last || !lines.length) && html`<${Heard} isSaved=${isSaved} ago=${last ? last.ago : null} counts=${last} />`}
      ${lines.length ? lines.map((one) => html`<${Line} key=${`${one.sensor.key} ${one.line}`} editor=${editor} ...${one} />`) : html`<${OwnMessage} door=${door.id} />`}
      <${Choice}
        label=${lines.length ? "Add another counter" : "Or use a maker's own format"}
        value=""
        options=${options}
        onChange=${attach}
      />
    </section>
  `;
}

function Heard({ isSaved, ago, counts }) {
  const figures = counts && `: ${headCount(counts.entered)} in, ${headCount(counts.left)} out`;
  return html`
    <${Sign} isSaved=${isSaved} ago=${ago}>${figures}${counts?.running_total && " in all"}<//>
    ${isSaved && counts?.running_total && html`<p class="quiet">These are the device's running totals. The first ones are only a baseline: the twin counts what they rise by.</p>`}
  `;
}

/** What a device elsewhere needs, to post to the address at which this page was opened. */
function Reach() {
  const isLoopback = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
  return isLoopback
    ? html`To be reached from another machine, run <code>crowdtwin serve --host</code>.`
    : "It needs a token that may send.";
}

function OwnMessage({ door }) {
  const [broker, session] = [useAnswer("api/setup/broker"), useAnswer("api/session")];
  const message = `{"door": ${JSON.stringify(door)}, "in": 3, "out": 1}`;
  const token = session?.signed_in ? ` -H "Authorization: Bearer $CROWDTWIN_SEND_TOKEN"` : "";
  const curl = `curl ${forShell(address("api/observations", { source: door }))}${token} --json ${forShell(message)}`;
  return html`
    <p class="quiet">Have the counter send the people since its last message. <${Reach} /></p>
    <${Copyable} label="Try it by HTTP" text=${curl} />
    ${
      broker &&
      html`<${Copyable}
          label=${`MQTT topic on ${broker.host}:${broker.port}`}
          text=${`${broker.topic}/${forTopic(door)}`}
        />
        <${Copyable} label="MQTT message" text=${message} />`
    }
  `;
}

/** Where a listed sensor sends to, and what has come of it. */
export function Wiring({ editor: { opened, heard }, sensor, counts }) {
  const [wiring, news] = [opened.wiring[sensor.id], heard.sensors[sensor.id]];
  const push = encodeURIComponent(wiring?.push ?? sensor.id);
  return html`
    <${Heard} isSaved=${Boolean(wiring)} ago=${news?.ago} counts=${counts} />
    ${
      wiring?.topic
        ? html`<${Copyable} label="It publishes on" text=${wiring.topic} />`
        : sensor.format !== drafts.VIDEO &&
          html`<${Copyable} label="Set it to post to" text=${address(`api/push/${push}`)} />`
    }
    ${!wiring?.topic && sensor.format !== drafts.VIDEO && html`<p class="quiet">If it publishes over MQTT instead, give its <code>topic</code> in the site file. <${Reach} /></p>`}
    ${news?.rejection && html`<${Finding} severity="warning" cause=${`last left out: ${news.rejection}`} />`}
  `;
}

function Line({ editor, sensor, line }) {
  const { doors, inverted } = sensor;
  const set = (changes) => editor.edit((old) => drafts.change(old, sensor.key, changes));
  const unused = (editor.heard.sensors[sensor.id]?.lines ?? []).filter((name) => !(name in doors));
  const isFound = editor.heard.sensors[sensor.id]?.lines.includes(line);
  const own = editor.heard.sensors[sensor.id]?.counts[line];
  const counts = own && inverted.includes(line) ? { ...own, entered: own.left, left: own.entered } : own;

  function renameLine(name) {
    const follow = (one) => (one === line ? name : one);
    set({
      doors: Object.fromEntries(Object.entries(doors).map(([one, door]) => [follow(one), door])),
      inverted: inverted.map(follow),
    });
  }

  function detach() {
    const { [line]: _, ...rest } = doors;
    set(drafts.feeding(sensor, rest));
  }

  const invert = (isOn) =>
    set({ inverted: Object.keys(doors).filter((one) => (one === line ? isOn : inverted.includes(one))) });
  return html`
    <div class="inset">
      <h3>
        <button onClick=${() => editor.open(sensor.key)}>${sensor.id}</button
        ><span class="aside">${makeName(sensor.format)}</span>
      </h3>
      <${Wiring} editor=${editor} sensor=${sensor} counts=${counts} />
      <${TextField}
        label="The line's name in the device"
        value=${line}
        objection=${nameObjection(Object.keys(doors))}
        onChange=${renameLine}
      />
      ${!isFound && unused.map((name) => html`<button class="button primary" onClick=${() => renameLine(name)}>Use its line “${name}”</button>`)}
      <${Tick} label="Its “in” is this door's “out”" value=${inverted.includes(line)} onChange=${invert} />
      <button class="button" onClick=${detach}>Detach</button>
    </div>
  `;
}
