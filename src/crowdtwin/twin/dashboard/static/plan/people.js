// The layer with the people: a dot for one who is seen and a ring for one who is inferred.

import { html, useEffect, useMemo, useRef } from "../vendor/preact-htm.js";
import { colour } from "../theme.js";
import { Motion } from "./motion.js";

const BODY_RADIUS = 0.23; // m
const SMALLEST_RADIUS_PX = 1.7;
const TAIL_SECONDS = 0.6; // a tail shows the way and speed of walking
const MOST_TAILS = 2000; // in a larger crowd they are a blur, and halve the frame rate
const LIKELY = 0.5; // someone less likely than this to be there is drawn faintly

export function People({ plan, storey, view, people }) {
  const canvas = useRef();
  const motion = useMemo(() => new Motion(), []);
  const index = plan.storeys.indexOf(storey);
  const groups = useMemo(() => rowsOn(people, index), [people, index]);

  useEffect(() => {
    if (!people) return undefined;
    if (people !== motion.people) motion.follow(people, performance.now());
    let request = requestAnimationFrame(function frame(now) {
      const progress = motion.progress(now);
      paint(canvas.current.getContext("2d"), view, motion, progress, groups);
      if (progress < 1) request = requestAnimationFrame(frame);
    });
    return () => cancelAnimationFrame(request);
  }, [groups, view]);

  return html`
    <canvas
      class="layer"
      ref=${canvas}
      width=${Math.round(view.width * devicePixelRatio)}
      height=${Math.round(view.height * devicePixelRatio)}
      role="img"
      aria-label=${`${groups.seen.length} people seen and ${groups.likely.length} inferred`}
    ></canvas>
  `;
}

function rowsOn(people, storey) {
  const groups = { seen: [], likely: [], doubtful: [] };
  for (let row = 0; row < people?.count; row++) {
    if (people.storey[row] !== storey) continue;
    groups[people.seen[row] ? "seen" : people.presence[row] >= LIKELY ? "likely" : "doubtful"].push(row);
  }
  return groups;
}

function paint(context, view, motion, progress, { seen, likely, doubtful }) {
  const radius = Math.max(BODY_RADIUS * view.scale, SMALLEST_RADIUS_PX);
  const [tail, { vx, vy }] = [TAIL_SECONDS * view.scale, motion.people];
  const each = (rows, draw) => {
    for (const row of rows) draw(view.x(motion.x(row, progress)), view.y(motion.y(row, progress)), row);
  };
  // Stamping one small picture is many times faster than filling a path for each person.
  const stamp = (rows, picture, alpha) => {
    const side = picture.width / devicePixelRatio;
    context.globalAlpha = alpha;
    each(rows, (x, y) => context.drawImage(picture, x - side / 2, y - side / 2, side, side));
  };

  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, view.width, view.height);
  if (seen.length <= MOST_TAILS) {
    Object.assign(context, { globalAlpha: 0.25, strokeStyle: colour("seen"), lineWidth: radius, lineCap: "round" });
    context.beginPath();
    each(seen, (x, y, row) => {
      context.moveTo(x, y);
      context.lineTo(x - tail * vx[row], y + tail * vy[row]);
    });
    context.stroke();
  }
  const ring = circle(radius, colour("inferred"), "stroke");
  stamp(doubtful, ring, 0.35);
  stamp(likely, ring, 1);
  stamp(seen, circle(radius, colour("seen"), "fill"), 1);
}

const circles = new Map(); // the few pictures in use

function circle(radius, ink, method) {
  const pixels = Math.round(2 * radius * devicePixelRatio) / 2;
  const key = `${pixels} ${ink} ${method}`;
  if (!circles.has(key)) {
    const middle = Math.ceil(1.2 * pixels) + 1;
    const context = new OffscreenCanvas(2 * middle, 2 * middle).getContext("2d");
    Object.assign(context, { fillStyle: ink, strokeStyle: ink, lineWidth: Math.max(pixels / 3, 1) });
    context.arc(middle, middle, pixels, 0, 2 * Math.PI);
    context[method]();
    circles.set(key, context.canvas.transferToImageBitmap());
  }
  return circles.get(key);
}
