// A zone's recent counts, and its forecast with the 80% band. The x axis is seconds from now.

import { html, useEffect, useRef } from "../vendor/preact-htm.js";
import uPlot from "../vendor/uplot.js";
import { duration } from "../format.js";
import { useOnScreen, useSize } from "../hooks.js";
import { colour } from "../theme.js";

const HEADROOM = 1.1;
const FEWEST_PEOPLE = 5; // on the y axis, so that one person is no mountain
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]);

/** Drawn only while on or near the screen, since a site may have hundreds. */
export function Chart({ now, past, ahead, capacity }) {
  const box = useRef();
  const plot = useRef();
  const size = useSize(box);
  const drawn = useOnScreen(box) && size;

  useEffect(() => {
    if (!drawn) return undefined;
    plot.current = new uPlot(options(size), [], box.current);
    return () => plot.current.destroy();
  }, [drawn]);

  useEffect(() => {
    if (drawn && past) plot.current.setData(columns(now, past, ahead, capacity));
  }, [drawn, now, past, ahead, capacity]);

  return html`<div class="chart" ref=${box} aria-hidden="true"></div>`;
}

/** Time, count, forecast, its high and low, and the capacity if it is near enough to show. */
function columns(now, past, ahead, capacity) {
  const earlier = past.times.map((time, at) => [time - now.time, past.counts[at]]);
  const rows = [
    [-past.span],
    ...earlier.filter(([age]) => age > -past.span && age < 0),
    [0, now.count, ...(ahead.length ? [now.count, now.high, now.low] : [])],
    ...ahead.map(({ time, count, high, low }) => [time - now.time, null, count, high, low]),
    [Math.max(past.reach, ...ahead.map(({ time }) => time - now.time)) + 1e-3],
  ];
  const peak = Math.max(...rows.flatMap((row) => row.slice(1).map(Number)));
  const limit = capacity && peak > capacity / 2 ? capacity : null;
  return [...[0, 1, 2, 3, 4].map((column) => rows.map((row) => row[column] ?? null)), rows.map(() => limit)];
}

function options({ width, height }) {
  const fontSize = Math.round(0.72 * parseFloat(getComputedStyle(document.documentElement).fontSize));
  const axis = { stroke: () => colour("quiet"), font: `${fontSize}px system-ui`, ticks: { show: false }, gap: 4 };
  const grid = { stroke: () => colour("line"), width: 1 };
  const line = (name, style) => ({ stroke: () => colour(name), points: { show: false }, ...style });
  return {
    width,
    height,
    padding: [fontSize / 2, 1.8 * fontSize, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false },
      y: { range: (_, __, highest) => [0, HEADROOM * Math.max(highest, FEWEST_PEOPLE)] },
    },
    axes: [
      {
        ...axis,
        grid,
        size: 1.6 * fontSize,
        splits: (_, __, first, last) => [first, 0, last],
        values: (_, [first, , last]) => [`−${duration(-first)}`, width > 16 * fontSize ? "now" : "", `+${duration(last)}`],
      },
      { ...axis, grid, size: 2.8 * fontSize, space: 2 * fontSize, incrs: WHOLE_STEPS },
    ],
    series: [
      {},
      line("seen", { width: 2 }),
      line("forecast", { width: 2, dash: [5, 4] }),
      line("forecast", { width: 0 }),
      line("forecast", { width: 0 }),
      line("warning", { width: 1, dash: [2, 3] }),
    ],
    bands: [{ series: [3, 4], fill: () => colour("band") }],
  };
}
