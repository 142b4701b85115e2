// Numbers, times and names as people read them.

const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
];

/** A head count; a dash, never zero, when it is unknown. */
export const headCount = (count) => (count == null ? "–" : Math.round(count).toLocaleString("en"));

export const measure = (value) => value?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? "–";

export const range = (low, high) => `${headCount(low)}–${headCount(high)}`;

export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1);

export const storeyName = (id) => (/^-?\d+$/.test(id) ? `Storey ${id}` : id);

/** A span of seconds in its largest unit, to the nearest half. */
export function duration(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [];
  return size ? `${Math.round((2 * seconds) / size) / 2} ${unit}` : `${Math.max(Math.round(seconds), 0)} s`;
}

/** The time of day at the site. */
export const clockTime = (seconds, timeZone) => new Date(seconds * 1000).toLocaleTimeString("en-GB", { timeZone });
