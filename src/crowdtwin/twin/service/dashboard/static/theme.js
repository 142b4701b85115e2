// The style sheet's colours, for what is drawn on a canvas.

import { useEffect, useState } from "./vendor/preact-htm.js";

const light = matchMedia("(prefers-color-scheme: light)");
const root = getComputedStyle(document.documentElement);

export const colour = (name) => root.getPropertyValue(`--${name}`);

/** A canvas font, and its size in pixels, for a size in rem. */
export function font(rem) {
  const size = Math.round(rem * parseFloat(root.fontSize));
  return { size, name: `${size}px ${root.fontFamily}` };
}

/** A number that changes with the system's theme. */
export function useThemeChanges() {
  const [changes, setChanges] = useState(0);
  useEffect(() => {
    const note = () => setChanges((before) => before + 1);
    light.addEventListener("change", note);
    return () => light.removeEventListener("change", note);
  }, []);
  return changes;
}
