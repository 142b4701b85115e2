// The style sheet's colours, for what is drawn on a canvas.

const root = getComputedStyle(document.documentElement);

export const colour = (name) => root.getPropertyValue(`--${name}`);

/** A canvas font, and its size in pixels, for a size in rem. */
export function font(rem) {
  const size = Math.round(rem * parseFloat(root.fontSize));
  return { size, name: `${size}px ${root.fontFamily}` };
}
