// @ts-check
// The public page and its widget: fetch the feed, and show it for as long as it is current.

/**
 * @typedef {"quiet" | "moderate" | "busy" | "very_busy" | "closed" | "unknown"} Level
 * @typedef {{start: string, level: Level}} Hour
 * @typedef {{start: string, end: string}} Span
 * @typedef {{id: string, name: string, level: Level, opens: string | null, closes: string | null,
 *   hours: Hour[], quietest: Span | null}} Zone
 * @typedef {{title: string, updated: string, expires: string, zones: Zone[], quietest_zone: string | null}} Feed
 */

// In ms, and chosen.
const POLL_INTERVAL = 30_000;
const FETCH_TIMEOUT = 20_000;
const LOST_AFTER = 75_000; // without an answer, so that one failed request changes nothing
const CHECK_INTERVAL = 5_000;

const WORDS = {
  quiet: "Quiet",
  moderate: "Moderate",
  busy: "Busy",
  very_busy: "Very busy",
  closed: "Closed",
  unknown: "Not known",
};
const FIGURES = 4; // in a zone's pictogram, one for each level
const LABEL_EVERY = 3; // hours
const CARD_SHAPE = 1.6; // width over height

const query = new URLSearchParams(location.search);
const root = document.documentElement;

/** @type {Feed | null} */
let feed = null;
let currentUntil = 0; // by this device's clock
let hasAsked = false;
let shown = "";

/**
 * @param {string} tag
 * @param {string} classes
 * @param {...(Node | string)} children
 */
function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  node.className = classes;
  node.append(...children);
  return node;
}

/**
 * @param {string} id
 * @param {...(Node | string)} children
 */
function fill(id, ...children) {
  const target = document.getElementById(id);
  const next = element("div", "", ...children);
  // A screen reader would announce the same words again, or lose its place.
  if (target?.innerHTML !== next.innerHTML) target?.replaceChildren(...next.childNodes);
}

/**
 * The site's own clock, in the reader's notation, wherever the reader is.
 * @param {string} time ISO 8601, with the site's offset
 * @param {Intl.DateTimeFormatOptions} [parts]
 */
function clock(time, parts = { timeStyle: "short" }) {
  return new Date(`${time.slice(0, 19)}Z`).toLocaleString(undefined, { ...parts, timeZone: "UTC" });
}

/** @param {Zone} zone */
function openingNote(zone) {
  if (zone.opens) {
    const isToday = zone.opens.slice(0, 10) === feed?.updated.slice(0, 10);
    return `Opens ${isToday ? "at" : clock(zone.opens, { weekday: "short" })} ${clock(zone.opens)}`;
  }
  return zone.closes ? `Closes at ${clock(zone.closes)}` : "";
}

/** @param {Zone} zone */
function forecastNote({ quietest, hours }) {
  if (quietest) return ["Quietest ", element("strong", "", `${clock(quietest.start)} to ${clock(quietest.end)}`)];
  const levels = hours.map((hour) => hour.level);
  return levels.includes("unknown") && levels.every((level) => level === "unknown" || level === "closed")
    ? ["No forecast at the moment"]
    : [];
}

/**
 * A bar, with the same in words for a screen reader.
 * @param {Level} level
 * @param {string} time
 * @param {string} label
 */
function bar(level, time, label) {
  const words = `${time}: ${WORDS[level]}`;
  const caption = element("span", "label", label);
  caption.ariaHidden = "true";
  const item = element("li", level, element("span", "bar"), caption, element("span", "spoken", words));
  item.title = words;
  return item;
}

/** @param {Zone} zone */
function chart(zone) {
  const hours = zone.hours.map(({ start, level }, index) =>
    bar(level, clock(start), index % LABEL_EVERY === 1 ? clock(start).replace(/:00(?=\s)/, "") : ""),
  );
  const list = element("ol", "chart", bar(zone.level, "Now", "Now"), ...hours);
  list.ariaLabel = "Now, and the forecast for the next hours";
  return list;
}

/** @param {Zone} zone */
function card(zone) {
  const figures = element("span", "figures", ...Array.from({ length: FIGURES }, () => element("span", "")));
  const notes = [forecastNote(zone), [openingNote(zone)]].map((note) => element("span", "", ...note));
  const section = element(
    "section",
    "zone",
    element("h2", "", zone.name),
    element("p", `level ${zone.level}`, element("strong", "", WORDS[zone.level]), figures),
    chart(zone),
    element("p", "notes", ...notes),
  );
  section.ariaLabel = zone.name;
  return section;
}

/**
 * @param {Zone} zone
 * @returns {Zone}
 */
function unknown(zone) {
  const hours = zone.hours.map(({ start }) => /** @type {Hour} */ ({ start, level: "unknown" }));
  return { ...zone, level: "unknown", opens: null, closes: null, hours, quietest: null };
}

/**
 * The columns in which a screen shows all the cards at their largest. The style sheet scales the type to them.
 * @param {number} cards
 */
function arrange(cards) {
  const sizes = Array.from({ length: cards }, (_, index) =>
    Math.min(innerWidth / (index + 1) / CARD_SHAPE, innerHeight / (Math.ceil(cards / (index + 1)) + 0.4)),
  );
  const columns = Math.max(sizes.indexOf(Math.max(...sizes)) + 1, 1);
  root.style.setProperty("--columns", String(columns));
  root.style.setProperty("--rows", String(Math.ceil(cards / columns) || 1));
}

function render() {
  const isCurrent = Date.now() < currentUntil;
  const state = JSON.stringify([feed, isCurrent]);
  if (!hasAsked || state === shown) return;
  shown = state;
  const wanted = query.getAll("zone");
  const zones = (feed?.zones ?? []).filter((zone) => !wanted.length || wanted.includes(zone.id));
  const quietest = zones.length > 1 && zones.find((zone) => zone.id === feed?.quietest_zone);
  const isLost = !(isCurrent && zones.length);
  document.body.classList.toggle("lost", isLost);
  if (isLost) fill("advice", "No current information");
  else fill("advice", ...(quietest ? ["Quietest now: ", element("strong", "", quietest.name)] : []));
  fill("title", feed?.title ?? "");
  fill("zones", ...zones.map((zone) => card(isCurrent ? zone : unknown(zone))));
  fill("updated", feed && !isLost ? `Updated at ${clock(feed.updated)}` : "Trying again");
  if (feed) document.title = `How busy is it? ${feed.title}`;
  arrange(zones.length);
}

async function poll() {
  const reply = await fetch("feed.json", { signal: AbortSignal.timeout(FETCH_TIMEOUT) }).catch(() => null);
  /** @type {Feed | null} */
  const fetched = reply?.ok ? await reply.json().catch(() => null) : null;
  if (fetched?.zones) {
    // Its age is taken from the server's clock, since that of a lobby screen may be wrong.
    const left = Date.parse(fetched.expires) - (Date.parse(reply?.headers.get("Date") ?? "") || Date.now());
    feed = fetched;
    currentUntil = Date.now() + Math.min(left, LOST_AFTER);
  }
  hasAsked = true;
  render();
}

function followTheme() {
  const light = matchMedia("(prefers-color-scheme: light)");
  const apply = () => {
    root.dataset.theme = query.get("theme") ?? (light.matches ? "light" : "dark");
  };
  light.addEventListener("change", apply);
  apply();
}

followTheme();
addEventListener("resize", () => arrange(document.querySelectorAll(".zone").length));
document.addEventListener("visibilitychange", () => document.hidden || poll());
setInterval(() => document.hidden || poll(), POLL_INTERVAL);
setInterval(render, CHECK_INTERVAL);
poll();
