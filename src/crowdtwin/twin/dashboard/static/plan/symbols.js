// The symbols that stand for people. Each behaviour has a shape of its own as well as a colour.

import { colour } from "../theme.js";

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

const REACH = 16; // of any shape and its outline
const MOST_PICTURES = 200; // zooming asks for ever new sizes

const pictures = new Map();

/** Stamping one small picture is many times faster than filling a path for each person. */
export function pictureOf({ shape, ink, hollow, edged }, radius) {
  const pixels = Math.round(2 * radius * devicePixelRatio) / 2;
  const key = `${pixels} ${shape} ${colour(ink)} ${hollow} ${edged}`;
  if (!pictures.has(key)) {
    if (pictures.size >= MOST_PICTURES) pictures.clear();
    const middle = Math.ceil(((shape === DOT ? 13 : REACH) * pixels) / 10);
    const context = new OffscreenCanvas(2 * middle, 2 * middle).getContext("2d");
    context.setTransform(pixels / 10, 0, 0, pixels / 10, middle, middle);
    Object.assign(context, { fillStyle: colour(ink), lineJoin: "round", lineWidth: Math.max(3.5, 10 / pixels) });
    context.strokeStyle = colour(hollow ? ink : "ground");
    if (hollow || edged) context.stroke(new Path2D(shape));
    if (!hollow) context.fill(new Path2D(shape));
    pictures.set(key, context.canvas.transferToImageBitmap());
  }
  return pictures.get(key);
}
