// A layer that is drawn on a canvas.

import { html, useLayoutEffect, useRef } from "../vendor/preact-htm.js";
import { useThemeChanges } from "../theme.js";

/**
 * Calls `draw(context)` when the view, the theme or one of `inputs` changes. The context is blank, and measures
 * in the page's pixels. For as long as `draw` returns true, it is called again for the next frame.
 */
export function Canvas({ name, view, draw, inputs, label }) {
  const canvas = useRef();
  const theme = useThemeChanges();
  useLayoutEffect(() => {
    let request;
    (function frame() {
      const context = canvas.current.getContext("2d");
      context.reset();
      context.scale(devicePixelRatio, devicePixelRatio);
      if (draw(context) === true) request = requestAnimationFrame(frame);
    })();
    return () => cancelAnimationFrame(request);
  }, [view, theme, ...inputs]);

  return html`
    <canvas
      class=${`layer ${name}`}
      ref=${canvas}
      width=${Math.round(view.width * devicePixelRatio)}
      height=${Math.round(view.height * devicePixelRatio)}
      role="img"
      aria-label=${label}
    ></canvas>
  `;
}

/** Pixels in a `rem`, which grows on a wall screen. */
export const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
