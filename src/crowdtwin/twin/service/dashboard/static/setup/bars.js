// What surrounds the plan: the masthead, the first steps, the tools and the storeys.

import { html, useState } from "../vendor/preact-htm.js";
import { address } from "../feed/api.js";
import { capitalised, storeyName } from "../format.js";
import { FileButton, focusPlan } from "./fields.js";
import { ofKind } from "./model/draft.js";
import { Icon } from "../panels/parts/icons.js";
import { TOOLS, kindName, sentence } from "./tools.js";

const UNDO = "M9 5L4 10l5 5M4 10h10a5 5 0 010 10h-3";
const REDO = "M15 5l5 5-5 5m5-5H10a5 5 0 000 10h3";
const MAGNET = "M5 4v8a7 7 0 0014 0V4h-4v8a3 3 0 01-6 0V4zM5 8h4m6 0h4";

export function Masthead({ editor }) {
  const { opened, refusal, findings } = editor;
  const mistakes = findings.filter((finding) => finding.severity === "mistake").length;
  const download = html`<button class=${`button ${opened.read_only ? "primary" : ""}`} onClick=${editor.download}>
    Download the files
  </button>`;
  const iconButton = (name, keys, path, act, isOn) => html`
    <button
      class="button bare"
      aria-label=${name}
      title=${`${name} (${keys})`}
      disabled=${!isOn}
      onClick=${() => act()}
    >
      <${Icon} path=${path} />
    </button>
  `;
  return html`
    <header>
      <div class="masthead">
        <img src="static/icon.svg" alt="crowdtwin" />
        <h1>${opened.name} <span>Set-up</span></h1>
        ${mistakes > 0 && html`<button class="pill mistake" onClick=${() => editor.open(null)}>${mistakes} to mend</button>`}
        <span role="status" class="state quiet">${stateOf(editor)}</span>
        <div class="buttons">
          ${iconButton("Undo", "Ctrl+Z", UNDO, editor.undo, editor.canUndo)}
          ${iconButton("Redo", "Ctrl+Y", REDO, editor.redo, editor.canRedo)}
          ${
            opened.read_only
              ? download
              : html`<button
                  class=${`button ${editor.isChanged ? "primary" : ""}`}
                  title="Ctrl+S"
                  disabled=${editor.isSaving}
                  onClick=${editor.save}
                >
                  Save
                </button>`
          }
          <a class="button" href=${address("./")}>Dashboard</a>
        </div>
      </div>
      ${opened.read_only && html`<p class="bulletin">Changes cannot be saved, because ${opened.read_only}. You can download them.</p>`}
      ${
        refusal &&
        html`<div role="alert" class="bulletin mistake">
          <p>${sentence(`${refusal.isConflict ? "cannot save: " : ""}${refusal.message}`)}</p>
          ${refusal.isConflict && html`${download}<a class="button" href="">Discard mine and open again</a>`}
          <button class="button" onClick=${editor.dismiss}>Close</button>
        </div>`
      }
    </header>
  `;
}

function stateOf({ isSaving, isLoading, isChanged, heard }) {
  if (isSaving) return "Saving. A first or large plan can take the twin a minute…";
  if (isLoading) return "Loading the picture…";
  if (heard.isLost) return "The service does not answer";
  return isChanged ? "Unsaved changes" : "All saved";
}

/** For a site that was opened without a zone. */
export function Steps({ editor }) {
  const { draft, heard, choose } = editor;
  const [isNew] = useState(ofKind(draft, "zone").length === 0);
  const has = (kind) => ofKind(draft, kind).length > 0;
  const isSaved = !editor.isChanged && has("door");
  const steps = [
    ["Picture", draft.backdrops.length > 0 || has("floor")],
    ["Scale", draft.backdrops.some((one) => one.width) || has("floor"), () => choose("scale")],
    ...["floor", "zone", "door"].map((kind) => [kindName(kind), has(kind), () => choose(kind)]),
    ["Save", isSaved, editor.save],
    ["First count", Object.keys(heard.doors).length > 0, () => editor.open(ofKind(draft, "door")[0]?.key)],
  ];
  const next = steps.findIndex(([, isDone]) => !isDone);
  const step = ([name, isDone, act], index) => {
    const label = html`<b>${isDone ? "✓" : index + 1}</b>${name}`;
    return html`
      <li class=${isDone ? "done" : ""} aria-current=${index === next && "step"}>
        ${
          act
            ? html`<button
                aria-label=${`Step ${index + 1}: ${name}`}
                disabled=${next >= 0 && index > next}
                onClick=${act}
              >
                ${label}
              </button>`
            : html`<${FileButton} label=${label} look="" onFile=${editor.loadPicture} />`
        }
      </li>
    `;
  };
  if (!isNew) return null;
  return html`
    <ol class="steps" aria-label="First steps">
      ${steps.map(step)}
      ${next < 0 && html`<li><a class="button primary" href=${address("./")}>See the forecast</a></li>`}
    </ol>
  `;
}

export function Toolbox({ editor }) {
  function take(name, event) {
    editor.choose(name);
    // From the keyboard, the arrows and Enter then draw.
    if (event.detail === 0) focusPlan();
  }
  const tool = ([name, { key, icon }]) => html`
    <button
      aria-pressed=${editor.tool.name === name}
      aria-keyshortcuts=${key}
      disabled=${Boolean(editor.barrier(name))}
      title=${editor.barrier(name) || `${kindName(name)} (${key})`}
      onClick=${(event) => take(name, event)}
    >
      <${Icon} path=${icon} />${capitalised(name)}
    </button>
  `;
  return html`
    <div class="toolbox" role="toolbar" aria-label="Tools">
      ${Object.entries(TOOLS).map(tool)}
      <button
        class="toggle"
        aria-pressed=${editor.isSnapping}
        title="Snap to corners and edges (hold Alt to pause)"
        onClick=${() => editor.setSnapping(!editor.isSnapping)}
      >
        <${Icon} path=${MAGNET} />Snap ${editor.isSnapping ? "on" : "off"}
      </button>
    </div>
  `;
}

export function Storeys({ editor: { draft, storey, showStorey, edit } }) {
  function addStorey() {
    let number = draft.storeys.length;
    while (draft.storeys.includes(String(number))) number++;
    edit((old) => ({ ...old, storeys: [...old.storeys, String(number)] }));
    showStorey(String(number));
  }
  return html`
    <nav class="storeys" aria-label="Storeys">
      ${draft.storeys.map((name) => html`<button aria-pressed=${name === storey} onClick=${() => showStorey(name)}>${storeyName(name)}</button>`)}
      <button class="quiet" onClick=${addStorey}>+ Add a storey</button>
    </nav>
  `;
}
