// A zone's counts, its forecast with the 80% band, and a what-if's. The x axis is seconds from now.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import uPlot from "../../vendor/uplot.js";
import { clockTime, dayAndTime, dayName, duration, headCount, range, secondOfDay, shortTime } from "../../format.js";
import { useOnScreen, useSize } from "../../hooks.js";
import { colour, font, useThemeChanges } from "../../theme.js";
import { figureAt } from "./series.js";

const HEADROOM = 1.1;
const FEWEST_PEOPLE = 5; // on the y axis, so that one person is no mountain
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]);
const CLOCK_STEPS = [1, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880].map((minutes) => 60 * minutes);
const DAY = 86400; // s
const CLOCK_FROM = 28; // letters of width, below which a chart names only its ends
const TO_THE_SECOND = 600; // s from now
const TICK_ROOM = 6; // letters

/** Drawn only while on or near the screen, since a site may have hundreds. */
export function Chart({ place, span, time, timezone, onClick }) {
  const [box, plot, shown] = [useRef(), useRef(), useRef()];
  const [pointed, setPointed] = useState(null); // s from now
  const size = useSize(box);
  const drawn = useOnScreen(box) && size;
  const theme = useThemeChanges();
  shown.current = { now: place.now.time, span, time, timezone };

  useEffect(() => {
    if (!drawn) return undefined;
    plot.current = new uPlot(options(size, shown, setPointed), [], box.current);
    return () => plot.current.destroy();
  }, [drawn]);

  useEffect(() => {
    if (!drawn) return;
    plot.current.setData(columns(place, span));
    plot.current.redraw(false, true); // uPlot keeps its labels while the scales stay, but the clock moves on
  }, [drawn, place, span.back, span.ahead, time, theme]);

  return html`
    <div class="chart" aria-hidden="true" onClick=${onClick}>
      <div ref=${box}></div>
      ${pointed != null && html`<${Reading} place=${place} time=${place.now.time + pointed} timezone=${timezone} />`}
    </div>
  `;
}

function Reading({ place, time, timezone }) {
  const { count, low, high } = figureAt(place, time);
  const when =
    Math.abs(time - place.now.time) < TO_THE_SECOND
      ? clockTime(time, timezone)
      : dayAndTime(time, place.now.time, timezone);
  return html`<p class="reading">${when} <b>${headCount(count)}</b> ${high - low >= 1 && range(low, high)}</p>`;
}

/** Time; the count; each forecast with its high and low; and the capacity if it is near enough to show. */
function columns({ past, now, ahead, changed, capacity }, span) {
  const band = (point) => (point ? [point.count, point.high, point.low] : [null, null, null]);
  const first = Math.max(past.findIndex(({ time }) => time > now.time - span.back) - 1, 0);
  const rows = past.slice(first).flatMap(({ time, count }) => (time < now.time ? [[time - now.time, count]] : []));
  const onward = [
    [0, now.count, ...band(ahead.length && now), ...band(changed && now)],
    ...ahead.map((point, at) => [point.time - now.time, null, ...band(point), ...band(changed?.[at])]),
  ];
  // The last count of a stretch of the past holds to its end.
  rows.push(...(span.isPast ? [[span.ahead, rows.at(-1)?.[1]]] : onward));
  const peak = Math.max(...rows.flatMap((row) => row.slice(1).map(Number)));
  if (rows[0][0] > -span.back) rows.unshift([-span.back]);
  if (rows.at(-1)[0] < span.ahead) rows.push([span.ahead]);
  const limit = capacity && peak > capacity / 2 ? capacity : null;
  return [...Array.from({ length: 8 }, (_, column) => rows.map((row) => row[column] ?? null)), rows.map(() => limit)];
}

function options({ width, height }, shown, onPoint) {
  const { size: letter, name } = font(0.7);
  const axis = { stroke: () => colour("quiet"), font: name, ticks: { show: false }, gap: 4 };
  const grid = { stroke: () => colour("line"), width: 1 };
  const line = (name, style) => ({ stroke: () => colour(name), points: { show: false }, ...style });
  const forecast = (name, dash) => [line(name, { width: 2, dash }), line(name, { width: 0 }), line(name, { width: 0 })];
  const letters = width / letter;
  return {
    width,
    height,
    padding: [letter / 2, 1.8 * letter, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: {
      x: { time: false, range: () => [-shown.current.span.back, shown.current.span.ahead] },
      y: { range: (_, __, highest) => [0, HEADROOM * Math.max(highest, FEWEST_PEOPLE)] },
    },
    axes: [
      { ...axis, grid, size: 1.6 * letter, ...(letters < CLOCK_FROM ? endTicks(shown, letters) : clockTicks(shown, letters)) },
      {
        ...axis,
        grid,
        size: (_, labels) => letter * (1 + 0.6 * (labels?.at(-1)?.length ?? 3)),
        space: Math.max(2 * letter, height / 7),
        incrs: WHOLE_STEPS,
      },
    ],
    series: [
      {},
      line("seen", { width: 2, fill: () => colour("under") }),
      ...forecast("forecast", [5, 4]),
      ...forecast("what-if"),
      line("warning", { width: 1, dash: [2, 3] }),
    ],
    bands: [
      { series: [3, 4], fill: () => colour("band") },
      { series: [6, 7], fill: () => colour("what-if-band") },
    ],
    hooks: {
      draw: [(plot) => markMoments(plot, shown.current)],
      setCursor: [(plot) => onPoint(plot.cursor.left >= 0 ? plot.posToVal(plot.cursor.left, "x") : null)],
    },
  };
}

function endTicks(shown, letters) {
  return {
    splits: (_, __, first, last) => [first, Math.min(0, last), last],
    values: (_, [first, , last]) => {
      const { now, span, timezone } = shown.current;
      if (span.isPast) return [shortTime(now + first, timezone), "", shortTime(now + last, timezone)];
      const room = (letters * Math.min(-first, last)) / (last - first);
      return [`−${duration(-first)}`, room > TICK_ROOM ? "now" : "", `+${duration(last)}`];
    },
  };
}

/** At round times of the site's clock. Midnight gets the day's name. */
function clockTicks(shown, letters) {
  function splits(_, __, first, last) {
    const { now, timezone } = shown.current;
    const step = CLOCK_STEPS.find((step) => (letters * step) / (last - first) > TICK_ROOM) ?? CLOCK_STEPS.at(-1);
    const midnight = -secondOfDay(now, timezone) - (now % 1);
    const start = midnight + step * Math.ceil((first - midnight) / step);
    const even = Array.from({ length: Math.floor((last - start) / step) + 1 }, (_, index) => start + index * step);
    // Across a change of the clocks, even steps would fall beside the round times.
    const unit = Math.min(step, DAY);
    const slip = (offset) => ((secondOfDay(Math.round(now + offset), timezone) + unit / 2) % unit) - unit / 2;
    return even.map((offset) => offset - slip(offset)).filter((offset) => offset >= first && offset <= last);
  }
  function label(offset) {
    const { now, timezone } = shown.current;
    const text = shortTime(Math.round(now + offset), timezone);
    return text === "00:00" ? dayName(Math.round(now + offset), timezone) : text;
  }
  return { splits, values: (_, offsets) => offsets.map(label) };
}

/** A line at now, and a stronger one where the time slider stands. */
function markMoments(plot, { now, time }) {
  const { ctx, bbox } = plot;
  for (const [offset, name, width] of [[0, "wall", 1], ...(time == null ? [] : [[time - now, "text", 2]])]) {
    ctx.fillStyle = colour(name);
    ctx.fillRect(Math.round(plot.valToPos(offset, "x", true)), bbox.top, width * uPlot.pxRatio, bbox.height);
  }
}
