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

export const percent = (share) => `${Math.round(100 * share)}%`;

/** A change, with its sign. */
export const signed = (change) =>
  Math.round(change) ? `${change > 0 ? "+" : "−"}${headCount(Math.abs(change))}` : "±0";

export const counted = (count, one, many = `${one}s`) => `${headCount(count)} ${Math.round(count) === 1 ? one : many}`;

export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1);

export const storeyName = (id) => (/^-?\d+$/.test(id) ? `Storey ${id}` : id);

/** A span of seconds in its largest unit; below ten of them, to the nearest half. */
export function duration(seconds) {
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [];
  const parts = seconds < 10 * size ? 2 : 1;
  return size ? `${Math.round((parts * seconds) / size) / parts} ${unit}` : `${Math.max(Math.round(seconds), 0)} s`;
}

/** Seconds since the epoch, from the API's ISO 8601 or from the feed's own number. */
export const epochSeconds = (time) => (typeof time === "string" ? Date.parse(time) / 1000 : time);

/** Making a format costs far more than using one, so each is kept. */
function timeFormat(parts) {
  const byZone = {};
  return (seconds, timeZone) =>
    (byZone[timeZone] ??= new Intl.DateTimeFormat("en-GB", { timeZone, ...parts })).format(seconds * 1000);
}

// Each takes seconds since the epoch and the site's timezone.
export const clockTime = timeFormat({ timeStyle: "medium" });
export const shortTime = timeFormat({ timeStyle: "short" });
const weekday = timeFormat({ weekday: "short" });
const dayAndMonth = timeFormat({ day: "numeric", month: "short" });
export const dayName = timeFormat({ weekday: "short", day: "numeric" });
export const calendarDate = timeFormat({ day: "numeric", month: "short", year: "numeric" });

/** The time of day, after the day's name unless that is today; beyond six days, after the date. */
export function dayAndTime(seconds, now, timeZone) {
  const today = calendarDate(seconds, timeZone) === calendarDate(now, timeZone);
  const day = Math.abs(seconds - now) < 6 * 86400 ? weekday : dayAndMonth;
  return `${today ? "" : `${day(seconds, timeZone)} `}${shortTime(seconds, timeZone)}`;
}

/** Seconds since the site's last midnight, by its clock. */
export const secondOfDay = (seconds, timeZone) =>
  clockTime(seconds, timeZone)
    .split(":")
    .reduce((sum, part) => 60 * sum + Number(part), 0);
