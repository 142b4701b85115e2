// The style sheet's colours, for what is drawn on a canvas.

const root = getComputedStyle(document.documentElement);

export const colour = (name) => root.getPropertyValue(`--${name}`);
