// The set-up page.

import { html, render, useEffect, useLayoutEffect, useState } from "../vendor/preact-htm.js";
import { address, get } from "../feed/api.js";
import { Masthead, Steps, Storeys, Toolbox } from "./bars.js";
import { useEditor } from "./editor.js";
import { Side } from "./side/side.js";
import { Stage } from "./stage/stage.js";
import { TOOLS, sentence } from "./tools.js";

function App({ opened }) {
  const editor = useEditor(opened);
  useShortcuts(editor);

  function drop(event) {
    event.preventDefault();
    const [file] = event.dataTransfer.files;
    if (file && editor.tool.name !== "match") editor.loadPicture(file);
  }

  return html`
    <${Masthead} editor=${editor} />
    <main onDragOver=${(event) => event.preventDefault()} onDrop=${drop}>
      <${Steps} editor=${editor} />
      <${Toolbox} editor=${editor} />
      <section class="board" aria-label="Drawing board">
        <${Storeys} editor=${editor} /><${Stage} editor=${editor} />
      </section>
      <${Side} editor=${editor} />
    </main>
  `;
}

function useShortcuts(editor) {
  // A field reports its text as it loses the focus, so a save by keys waits until that has been taken in.
  const [saves, setSaves] = useState(0);
  useEffect(() => void (saves && !editor.isSaving && editor.save()), [saves]);

  function actionFor(event) {
    const key = event.key.toLowerCase();
    const withControl = event.ctrlKey || event.metaKey;
    const isTyping = event.target.matches("input[type=text], select");
    if (withControl && key === "s") {
      if (isTyping) event.target.blur();
      return () => setSaves(saves + 1);
    }
    // Until something is typed into a field, undo is the drawing's.
    if ((isTyping && !(withControl && event.target.matches("input:not([data-typed])"))) || event.altKey) return null;
    if (withControl)
      return { z: event.shiftKey ? editor.redo : editor.undo, y: editor.redo, d: editor.canCopy && editor.copy }[key];
    const tool = Object.keys(TOOLS).find((name) => TOOLS[name].key === key.toUpperCase());
    if (tool) return !editor.barrier(tool) && (() => editor.choose(tool));
    const escape = () => (editor.tool.name === "select" ? editor.select(null) : editor.choose("select"));
    return { escape, ...(editor.tool.name !== "match" && { delete: editor.remove, backspace: editor.remove }) }[key];
  }

  useLayoutEffect(() => {
    function act(event) {
      const action = event.key && actionFor(event);
      if (!action) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", act);
    return () => removeEventListener("keydown", act);
  });
}

const Closed = ({ cause }) => html`
  <div class="welcome">
    <div class="floating" role="alert">
      <h2>The site cannot be opened</h2>
      ${cause.split("\n").map((line) => html`<p>${sentence(line)}</p>`)}
      <div class="buttons">
        <a class="button primary" href="">Try again</a><a class="button" href=${address("./")}>Dashboard</a>
      </div>
    </div>
  </div>
`;

get("api/setup/site").then(
  (opened) => {
    document.title = `Set-up · ${opened.name} · crowdtwin`;
    render(html`<${App} opened=${opened} />`, document.body);
  },
  (error) => render(html`<${Closed} cause=${error.message} />`, document.body),
);
