// Puts a symbol at many places. Stamping a small picture is faster than filling a path for each,
// and for a large crowd, copying its pixels by hand is faster again.

import { colour } from "../theme.js";
import { DOT } from "./symbols.js";

const REACH = { dot: 1.3, other: 1.6 }; // of a shape and its outline, in radii
const PHASES = 3; // places within a pixel, along each axis, so that slow walkers do not hop
const MOST_KEPT = 200; // zooming asks for ever new sizes

const kept = new Map();
let sheet = null; // the pixels of a whole canvas

/** A batch is `{ symbol, alpha, places }`, and `places` are x, y and one more number for each, in the page's pixels. */
export function stampPictures(context, batches, radius) {
  for (const { symbol, alpha, places } of batches) {
    const picture = made("picture", symbol, radius, (pixels) => drawn(symbol, pixels).canvas.transferToImageBitmap());
    const side = picture.width / devicePixelRatio;
    context.globalAlpha = alpha;
    for (let at = 0; at < places.length; at += 3) {
      context.drawImage(picture, places[at] - side / 2, places[at + 1] - side / 2, side, side);
    }
  }
}

/** The same, onto a blank canvas. Where two symbols meet, the more opaque pixel shows. */
export function stampPixels(context, batches, radius) {
  const { width, height } = context.canvas;
  if (sheet?.width !== width || sheet.height !== height) sheet = new ImageData(width, height);
  const pixels = new Uint32Array(sheet.data.buffer).fill(0);
  for (const { symbol, alpha, places } of batches) {
    const phases = made(`pixels ${alpha} ${width}`, symbol, radius, (size) => phasesOf(symbol, size, alpha, width));
    const [{ reach }, ratio] = [phases[0], devicePixelRatio];
    for (let at = 0; at < places.length; at += 3) {
      const [x, y] = [Math.floor(places[at] * ratio * PHASES), Math.floor(places[at + 1] * ratio * PHASES)];
      const [column, row] = [Math.floor(x / PHASES), Math.floor(y / PHASES)];
      if (column < reach || row < reach || column >= width - reach || row >= height - reach) continue;
      copy(phases[(y % PHASES) * PHASES + (x % PHASES)], pixels, row * width + column);
    }
  }
  context.putImageData(sheet, 0, 0);
}

function copy({ offsets, inks }, pixels, middle) {
  for (let at = 0; at < inks.length; at++) {
    if (inks[at] >>> 24 >= pixels[middle + offsets[at]] >>> 24) pixels[middle + offsets[at]] = inks[at];
  }
}

/** For each place within a pixel: the symbol's inked pixels, and their offsets on a sheet of `width`. */
function phasesOf(symbol, pixels, alpha, width) {
  return Array.from({ length: PHASES ** 2 }, (_, phase) => {
    const shift = [phase % PHASES, Math.floor(phase / PHASES)].map((step) => (step + 0.5) / PHASES);
    const context = drawn(symbol, pixels, shift, alpha);
    const [side, reach] = [context.canvas.width, context.canvas.width / 2];
    const all = new Uint32Array(context.getImageData(0, 0, side, side).data.buffer);
    const inked = [...all.keys()].filter((at) => all[at] >>> 24);
    const offsets = Int32Array.from(inked, (at) => (Math.floor(at / side) - reach) * width + (at % side) - reach);
    return { reach, offsets, inks: Uint32Array.from(inked, (at) => all[at]) };
  });
}

function made(what, { shape, ink, hollow, edged }, radius, make) {
  const pixels = Math.round(2 * radius * devicePixelRatio) / 2;
  const key = `${what} ${pixels} ${shape} ${colour(ink)} ${hollow} ${edged}`;
  if (kept.size >= MOST_KEPT) kept.clear();
  if (!kept.has(key)) kept.set(key, make(pixels));
  return kept.get(key);
}

/** A context that holds the symbol alone, with a radius of so many of the screen's `pixels`. */
function drawn({ shape, ink, hollow, edged }, pixels, [right, down] = [0, 0], alpha = 1) {
  const middle = Math.ceil(REACH[shape === DOT ? "dot" : "other"] * pixels) + 1;
  const context = new OffscreenCanvas(2 * middle, 2 * middle).getContext("2d");
  context.setTransform(pixels / 10, 0, 0, pixels / 10, middle + right, middle + down);
  Object.assign(context, { globalAlpha: alpha, fillStyle: colour(ink), strokeStyle: colour(hollow ? ink : "ground") });
  Object.assign(context, { lineJoin: "round", lineWidth: Math.max(3.5, 10 / pixels) });
  if (hollow || edged) context.stroke(new Path2D(shape));
  if (!hollow) context.fill(new Path2D(shape));
  return context;
}
