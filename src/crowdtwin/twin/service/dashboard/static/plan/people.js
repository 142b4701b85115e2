// The layer with the people: filled for one who is seen, and hollow for one who is inferred or expected.

import { html, useMemo } from "../vendor/preact-htm.js";
import { headCount } from "../format.js";
import { colour } from "../theme.js";
import { Canvas } from "./canvas.js";
import { Key, Swatch } from "./legend.js";
import { Motion } from "./motion.js";
import { stampPictures, stampPixels } from "./stamps.js";
import { BEHAVIOURS, DOT } from "./symbols.js";

const BODY_RADIUS = 0.23; // m
const HEAD_RADIUS = 0.12; // m: close up, whole bodies would hide each other
const [SMALLEST_RADIUS_PX, CLOSE_UP_PX] = [1.7, 9];
const SMALLEST_SHAPE_PX = 3.5; // at which behaviours can be told apart, where the crowd leaves room
const TAIL_SECONDS = 0.6; // a tail shows the way and speed of walking
const TAIL_OPACITY = 0.25;
const REACH = 2; // m that a body or its tail may stick out
const LARGE_CROWD = 800; // on the screen: tails would be a blur, and pictures too slow
const LIKELY = 0.5; // someone less likely than this to be there is drawn faintly
const FAINT = 0.35;
const UNDER_ARROWS = 0.65; // the opacity of everyone, while there is something more important to see

const COMPANY_WIDTH = 0.9; // m, of the band that joins companions
const COMPANY_OPACITY = 0.3;

const SEEN = { shape: DOT, ink: "seen" };
const INFERRED = { shape: DOT, ink: "inferred", hollow: true };
const EXPECTED = { shape: DOT, ink: "forecast", hollow: true };

export function People({ storey, view, scene, layers }) {
  const { people, era } = scene;
  const byBehaviour = layers.behaviour && era !== "future";
  // The forecast's people are not those of the present, so nobody glides from one to the other.
  const motion = useMemo(() => new Motion(), [era === "future"]);
  const groups = useMemo(() => grouped(scene, storey, byBehaviour), [people, storey, byBehaviour]);
  const links = useMemo(() => companyLinks(people, storey), [people, storey]);
  const opacity = layers.flow || scene.forces ? UNDER_ARROWS : 1;

  function draw(context) {
    if (!people) return false;
    if (people !== motion.people) motion.follow(people, performance.now());
    const progress = motion.progress(performance.now());
    strokeLinks(context, view, motion, progress, links);
    paint(context, view, motion, progress, groups, { opacity, byBehaviour, overDensity: layers.density });
    return progress < 1 && motion.moves;
  }

  const inputs = [groups, opacity, layers.density];
  return html`<${Canvas} name="people" view=${view} draw=${draw} inputs=${inputs} label=${spoken(groups, era)} />`;
}

export function PeopleKey({ storey, scene, layers }) {
  if (scene.era === "future") return html`<${Key} symbol=${EXPECTED}>one way the crowd could be<//>`;
  const together = scene.people?.group.some(Boolean) && html`<${Swatch} name="together">walking together<//>`;
  if (!layers.behaviour)
    return html`<${Key} symbol=${SEEN}>seen<//><${Key} symbol=${INFERRED}>inferred<//>${together}`;
  const counts = BEHAVIOURS.map(() => 0);
  const { people } = scene;
  for (let row = 0; row < people?.count; row++) {
    if (people.storey[row] === storey.index && people.presence[row] >= LIKELY) counts[people.doing[row]]++;
  }
  return html`
    ${BEHAVIOURS.map((one, at) => html`<${Key} symbol=${one}>${one.name} <b>${headCount(counts[at])}</b><//>`)}
    <${Key} symbol=${INFERRED}>hollow if inferred<//>
    ${together}
  `;
}

/** `{ symbol, alpha, rows }` for each way that people on a storey are drawn, the least certain first. */
function grouped({ people, era }, storey, byBehaviour) {
  const symbols = byBehaviour ? BEHAVIOURS : [SEEN];
  const hollow = byBehaviour
    ? symbols.map((one) => ({ ...one, hollow: true }))
    : [era === "future" ? EXPECTED : INFERRED];
  const levels = [hollow, hollow, symbols].map((those, level) =>
    those.map((symbol) => ({ symbol, alpha: level ? 1 : FAINT, rows: [] })),
  );
  for (let row = 0; row < people?.count; row++) {
    if (people.storey[row] !== storey.index) continue;
    const level = people.seen[row] ? 2 : Number(people.presence[row] >= LIKELY);
    levels[level][byBehaviour ? people.doing[row] : 0].rows.push(row);
  }
  return levels.flat();
}

/** Pairs of rows that join each group on a storey by its shortest links (Prim's spanning tree). */
function companyLinks(people, storey) {
  const companies = new Map();
  for (let row = 0; row < people?.count; row++) {
    const group = people.group[row];
    if (!group || !people.seen[row] || people.storey[row] !== storey.index) continue;
    if (!companies.has(group)) companies.set(group, []);
    companies.get(group).push({ row, gap: Infinity, to: row });
  }
  const links = [];
  for (const apart of companies.values()) {
    for (let { row } = apart.pop(); apart.length; ) {
      for (const other of apart) {
        const gap = Math.hypot(people.x[other.row] - people.x[row], people.y[other.row] - people.y[row]);
        if (gap < other.gap) Object.assign(other, { gap, to: row });
      }
      const nearest = apart.sort((one, other) => other.gap - one.gap).pop();
      links.push([nearest.row, nearest.to]);
      row = nearest.row;
    }
  }
  return links;
}

function strokeLinks(context, view, motion, progress, links) {
  if (links.length > LARGE_CROWD && COMPANY_WIDTH * view.scale < CLOSE_UP_PX) return; // they would be a blur
  context.save();
  context.beginPath();
  for (const [from, to] of links) {
    context.moveTo(view.x(motion.x(from, progress)), view.y(motion.y(from, progress)));
    context.lineTo(view.x(motion.x(to, progress)), view.y(motion.y(to, progress)));
  }
  const lineWidth = Math.max(COMPANY_WIDTH * view.scale, 4 * SMALLEST_RADIUS_PX);
  Object.assign(context, { strokeStyle: colour("seen"), globalAlpha: COMPANY_OPACITY, lineWidth, lineCap: "round" });
  context.stroke();
  context.restore();
}

function spoken(groups, era) {
  const count = (hollow) =>
    groups.reduce((sum, { symbol, alpha, rows }) => sum + (alpha === 1 && !symbol.hollow !== hollow) * rows.length, 0);
  return era === "future"
    ? `${count(true)} people expected`
    : `${count(false)} people seen and ${count(true)} inferred`;
}

function paint(context, view, motion, progress, groups, { opacity, byBehaviour, overDensity }) {
  const batches = groups
    .filter(({ rows }) => rows.length)
    .map(({ symbol, alpha, rows }) => ({
      symbol,
      alpha: alpha * opacity,
      places: onScreen(rows, view, motion, progress),
    }));
  const largest = Math.max(HEAD_RADIUS * view.scale, CLOSE_UP_PX);
  const body = Math.min(Math.max(BODY_RADIUS * view.scale, SMALLEST_RADIUS_PX), largest);
  if (batches.reduce((sum, { places }) => sum + places.length / 3, 0) > LARGE_CROWD) {
    stampPixels(
      context,
      overDensity ? batches.map((batch) => ({ ...batch, alpha: batch.alpha * FAINT })) : batches,
      body,
    );
    return;
  }
  const radius = byBehaviour ? Math.max(body, SMALLEST_SHAPE_PX) : body;
  Object.assign(context, { globalAlpha: TAIL_OPACITY * opacity, lineWidth: radius, lineCap: "round" });
  for (const { symbol, places } of batches.filter((batch) => !batch.symbol.hollow)) {
    context.strokeStyle = colour(symbol.ink);
    strokeTails(context, places, motion.people, TAIL_SECONDS * view.scale);
  }
  const edged = overDensity || byBehaviour || radius >= CLOSE_UP_PX;
  stampPictures(
    context,
    batches.map((batch) => ({ ...batch, symbol: { ...batch.symbol, edged } })),
    radius,
  );
}

/** The x, the y and the row of each that can be seen. */
function onScreen(rows, view, motion, progress) {
  const places = new Float32Array(3 * rows.length);
  let end = 0;
  for (const row of rows) {
    places[end] = view.x(motion.x(row, progress));
    places[end + 1] = view.y(motion.y(row, progress));
    places[end + 2] = row;
    if (view.shows(places[end], places[end + 1], REACH * view.scale)) end += 3;
  }
  return places.subarray(0, end);
}

function strokeTails(context, places, { vx, vy }, seconds) {
  context.beginPath();
  for (let at = 0; at < places.length; at += 3) {
    const [x, y, row] = [places[at], places[at + 1], places[at + 2]];
    context.moveTo(x, y);
    context.lineTo(x - seconds * vx[row], y + seconds * vy[row]);
  }
  context.stroke();
}
