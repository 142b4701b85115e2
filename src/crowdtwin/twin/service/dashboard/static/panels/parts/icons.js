// Line icons on a grid of 24. They only decorate: the control that holds one has its own name.

import { html } from "../../vendor/preact-htm.js";

const PATHS = {
  chart: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  down: "M6 9l6 6 6-6",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  expand: "M14 4h6v6M10 20H4v-6M20 4l-6.5 6.5M4 20l6.5-6.5",
  flask: "M9 3h6M10 3v6l-5.3 9.7A1.5 1.5 0 006 21h12a1.5 1.5 0 001.3-2.3L14 9V3M7.5 15h9",
  frame: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5",
  history: "M3.5 12A8.5 8.5 0 106 6L3.5 8.5m0-4.5v4.5H8M12 7.5V12l3 2",
  minus: "M5 12h14",
  mute: "M6 17v-6a6 6 0 0112 0v6M4 17h16M10 21h4M3 3l18 18",
  operate: "M4 7h9m4 0h3M4 17h3m4 0h9M15 4.5v5M9 14.5v5",
  plus: "M12 5v14M5 12h14",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  "set-up": "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  "sign-out": "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  silent: "M4 9.5v5h3.5L12 19V5L7.5 9.5zM16 9.5l5 5m0-5l-5 5",
  sound: "M4 9.5v5h3.5L12 19V5L7.5 9.5zM15.5 9a4.2 4.2 0 010 6M18.3 6a8.5 8.5 0 010 12",
};

/** One of those above by its `name`, or any `path`. */
export const Icon = ({ name, path = PATHS[name] }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${path} /></svg>`;
