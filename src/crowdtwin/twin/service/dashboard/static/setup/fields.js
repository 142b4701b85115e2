// Form fields. Each keeps what is being typed, however often the page is drawn.

import { html, useEffect, useLayoutEffect, useRef, useState } from "../vendor/preact-htm.js";

const COPIED_FOR = 2000; // ms

const typing = new Set(); // the fields whose text has not been taken in
let onTyping = () => {};

/** Whether a field holds text that the draft does not have. For one component alone. */
export function useIsTyping() {
  const [isTyping, setTyping] = useState(false);
  onTyping = () => setTyping(typing.size > 0);
  return isTyping;
}

export const focusPlan = () => document.querySelector(".plan-pane .surface").focus({ preventScroll: true });

/**
 * Reports the text once it is entered, unless `objection(text)` gives a reason against it. Escape takes it back.
 * With `takesFocus` it is ready to be typed over, and hands the keys back to the plan afterwards.
 */
export function TextField({ label, value, onChange, objection = () => null, takesFocus = false, ...input }) {
  const [typed, setTyped] = useState(null);
  const ref = useRef();
  const isTyped = typed != null && typed.trim() !== value;
  const reason = isTyped && objection(typed.trim());
  useLayoutEffect(() => {
    if (!takesFocus || matchMedia("(pointer: coarse)").matches) return; // whose keyboard would cover the plan
    ref.current.focus({ preventScroll: true });
    ref.current.select();
  }, [takesFocus]);
  useLayoutEffect(() => {
    if (!isTyped) return;
    typing.add(ref);
    onTyping();
    return () => {
      typing.delete(ref);
      onTyping();
    };
  }, [isTyped]);
  function enter(event) {
    const text = event.target.value.trim();
    if (text !== value && objection(text)) return;
    if (text !== value) onChange(text);
    setTyped(null);
  }
  function key(event) {
    if (event.key === "Escape") {
      event.target.value = value;
      setTyped(null);
    }
    if (event.key === "Escape" || (event.key === "Enter" && takesFocus && !reason && !event.isComposing)) focusPlan();
  }
  return html`
    <div class="field">
      <label>
        <span>${label}</span>
        <input
          ref=${ref}
          type="text"
          maxlength="128"
          autocomplete="off"
          value=${typed ?? value}
          aria-invalid=${Boolean(reason)}
          onInput=${(event) => setTyped(event.target.value)}
          data-typed=${isTyped ? "" : null}
          onChange=${enter}
          onKeyDown=${key}
          ...${input}
        />
      </label>
      ${reason && html`<p role="alert" class="finding mistake">${reason}</p>`}
    </div>
  `;
}

/** A point or a comma may stand before the decimals; NaN for "1,200", which could be either. */
export const numberIn = (text) =>
  /^-?(?![1-9]\d{0,2},\d{3}$)\d*[.,]?\d+$/.test(text) ? Number(text.replace(",", ".")) : NaN;

/** With a `placeholder` it may be left empty, which gives null. Where it `isWhole`, "1,200" and "1.200" are 1200. */
export function NumberField({ value, onChange, isPositive = false, isWhole = false, ...rest }) {
  const read = (text) => numberIn(isWhole && /^[1-9]\d{0,2}([.,'\s]\d{3})+$/.test(text) ? text.replace(/\D/g, "") : text);
  function objection(text) {
    if (!text && rest.placeholder) return null;
    if (Number.isNaN(read(text))) return "Type a number, such as 1200 or 12.5.";
    return isPositive && read(text) <= 0 ? "Type more than 0." : null;
  }
  const report = (text) => onChange(text ? read(text) : null);
  return html`<${TextField}
    inputmode="decimal"
    value=${String(value ?? "")}
    onChange=${report}
    objection=${objection}
    ...${rest}
  />`;
}

/** `options` are names, or `[value, name]`. The value null is the option with the value "". */
export function Choice({ label, value, options, onChange }) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return html`
    <div class="field">
      <label>
        <span>${label}</span>
        <select aria-label=${label} value=${value ?? ""} onChange=${(event) => onChange(event.target.value || null)}>
          ${pairs.map(([own, name]) => html`<option value=${own}>${name}</option>`)}
        </select>
      </label>
    </div>
  `;
}

export const Tick = ({ label, value, onChange }) => html`
  <label class="tick"
    ><input type="checkbox" checked=${value} onChange=${(event) => onChange(event.target.checked)} />${label}</label
  >
`;

export function FileButton({ label, onFile, look = "button" }) {
  function take({ target }) {
    if (target.files[0]) onFile(target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  }
  return html`<label class=${look}
    >${label}<input type="file" accept="image/*" class="for-screen-readers" onChange=${take}
  /></label>`;
}

export function Copyable({ label, text }) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), COPIED_FOR);
    return () => clearTimeout(timer);
  }, [isCopied]);
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return html`
    <figure class="copyable">
      <figcaption>
        ${label}${navigator.clipboard && html`<button onClick=${copy}>${isCopied ? "Copied" : "Copy"}</button>`}
      </figcaption>
      <code>${text}</code>
    </figure>
  `;
}
