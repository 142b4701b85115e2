// The controls that several panels use.

import { html, useLayoutEffect, useRef } from "../../vendor/preact-htm.js";
import { Icon } from "./icons.js";

/** One of a few `options`, given as `[value, text]`. */
export function Choice({ label, options, value, onChoose }) {
  return html`
    <div class="choice" role="group" aria-label=${label}>
      ${options.map(
        ([option, text]) =>
          html`<button type="button" aria-pressed=${option === value} onClick=${() => onChoose(option)}>
            ${text}
          </button>`,
      )}
    </div>
  `;
}

/** One of many `options`, given as `[value, text]`. */
export function Select({ label, options, value, onChoose, ...rest }) {
  return html`
    <select aria-label=${label} value=${value} onChange=${({ target }) => onChoose(target.value)} ...${rest}>
      ${options.map(([option, text]) => html`<option key=${option} value=${option}>${text}</option>`)}
    </select>
  `;
}

export function IconButton({ icon, label, ...rest }) {
  return html`<button type="button" class="button bare" aria-label=${label} title=${label} ...${rest}>
    <${Icon} name=${icon} />
  </button>`;
}

export function Search({ label, value, onType }) {
  return html`<input
    type="search"
    aria-label=${label}
    placeholder=${label}
    value=${value}
    onInput=${({ target }) => onType(target.value)}
  />`;
}

/** Whether `text` holds what was typed into a search. */
export const matches = (text, typed) => text.toLowerCase().includes(typed.trim().toLowerCase());

/** A modal window, open for as long as it is rendered. Escape or a click beside it closes it. */
export function Dialog({ title, onClose, children, class: name }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    return () => element.close(); // gives the focus back
  }, []);
  const onClick = ({ target }) => target === dialog.current && onClose();
  return html`
    <dialog ref=${dialog} class=${name} aria-label=${title} onClose=${onClose} onClick=${onClick}>
      <div class="sheet">
        <div class="heading">
          <h2 class="title">${title}</h2>
          <${IconButton} icon="close" label="Close" onClick=${onClose} />
        </div>
        ${children}
      </div>
    </dialog>
  `;
}

/** A table whose first column names its rows. Each of `rows` is a list of cells. */
export function Table({ label, columns, rows }) {
  return html`
    <table class="figures" aria-label=${label}>
      <thead>
        <tr>
          ${columns.map((column) => (column ? html`<th scope="col">${column}</th>` : html`<td></td>`))}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          ([name, ...cells]) =>
            html`<tr>
              <th scope="row">${name}</th>
              ${cells.map((cell) => html`<td>${cell}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
  `;
}
