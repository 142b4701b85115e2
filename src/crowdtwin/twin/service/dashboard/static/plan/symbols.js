// The symbols that stand for people. Each behaviour has a shape of its own as well as a colour.

/** Paths round the origin, of about the area of a circle of radius 10. */
export const DOT = "M10 0A10 10 0 1 1-10 0A10 10 0 1 1 10 0Z";
const DIAMOND = "M0-13L13 0L0 13L-13 0Z";

/** In the order of `Doing` in people.py. */
export const BEHAVIOURS = [
  { name: "walking", shape: DOT, ink: "seen" },
  { name: "running", shape: "M0-14L14 10H-14Z", ink: "running" },
  { name: "standing", shape: "M-9-9H9V9H-9Z", ink: "standing" },
  { name: "waiting", shape: "M-5-13H5V-5H13V5H5V13H-5V5H-13V-5H-5Z", ink: "waiting" },
  { name: "queueing", shape: DIAMOND, ink: "queueing" },
];
