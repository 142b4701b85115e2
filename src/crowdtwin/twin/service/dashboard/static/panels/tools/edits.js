// The edits of a what-if, and the twin's answer to them. Nothing here changes the site.

import { useEffect, useMemo, useRef, useState } from "../../vendor/preact-htm.js";
import { post } from "../../feed/api.js";
import { nameOfDoor } from "../../feed/names.js";
import { duration, headCount } from "../../format.js";
import { PASSAGES } from "../parts/passages.js";
import { plannedInWords } from "./measures.js";

const NONE = { doors: {}, surges: [], evacuate: false, measures: [], late: {}, cancelled: [] };
const FURTHER = [30, 60, 120, 180, 300, 450, 600, 900]; // s, on a plan: timed edits take longer to show
const PREVIEW = { least: 1800, points: 12 }; // s ahead, and horizons up to then
const SETTLE_MS = 250; // so that a few quick clicks make one request
const BUSY = 503; // with someone else's what-if
const BUSY_MS = 1000;
const FORGOTTEN_MS = 300_000; // a what-if left alone must not hide the live forecasts for good

export const surgeInWords = ({ door, people }) => `${headCount(people)} more by ${nameOfDoor(door)}`;

export const lateInWords = ([entry, seconds]) => `${entry} ${duration(seconds)} late`;

export function inWords({ doors, surges, evacuate, measures, late, cancelled }) {
  const states = Object.entries(doors).map(([door, state]) => `${nameOfDoor(door)} ${PASSAGES[state]}`);
  const entries = [...Object.entries(late).map(lateInWords), ...cancelled.map((entry) => `${entry} cancelled`)];
  const timed = [...surges.map(surgeInWords), ...measures.map(plannedInWords), ...entries];
  return [...(evacuate ? ["evacuation"] : []), ...states, ...timed];
}

/** `marks` is what the plan draws, and null while there is no edit. `result` always answers the present edits. */
export function useWhatIf(site) {
  const [edits, setEdits] = useState(NONE);
  const [answer, setAnswer] = useState({});
  const running = useRef(Promise.resolve());
  const active = inWords(edits).length > 0;

  useEffect(() => {
    if (!active) return undefined;
    let wanted = true;
    let asking = false;
    const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    const isTimed = edits.measures.length + edits.cancelled.length + Object.keys(edits.late).length > 0;
    const request = { ...edits, id, shorten: true, ...(isTimed && site.plan && { horizons: FURTHER }) };
    // The twin runs one what-if at a time, so each waits until the last has ended or been cancelled.
    const askIn = (ms) => setTimeout(() => (running.current = running.current.then(ask)), ms);
    async function ask() {
      if (!wanted) return;
      asking = true;
      try {
        setAnswer({ edits, result: await post("api/what-if", request) });
      } catch (error) {
        if (error.status === BUSY) askIn(BUSY_MS);
        else setAnswer({ edits, error });
      }
      asking = false;
    }
    askIn(SETTLE_MS);
    const expiry = setTimeout(setEdits, FORGOTTEN_MS, NONE);
    return () => {
      wanted = false;
      if (asking) post("api/what-if/cancel", { id }).catch(() => {});
      clearTimeout(expiry);
    };
  }, [edits]);

  return useMemo(() => {
    const change = (changes) => setEdits((last) => ({ ...last, ...changes }));
    const doorsThatAre = (wanted) => Object.keys(edits.doors).filter((door) => edits.doors[door] === wanted);
    const { result, error } = answer.edits === edits ? answer : {};

    /** Close a door, or open one that is really closed; a second time, leave it as it is. */
    function toggleDoor(door, real) {
      const others = Object.fromEntries(Object.entries(edits.doors).filter(([id]) => id !== door));
      change({
        doors: Object.hasOwn(edits.doors, door) ? others : { ...others, [door]: real === "closed" ? "open" : "closed" },
      });
    }

    /** Advice speaks of the time up to its measures' end. What follows their lifting would contradict its peak. */
    function preview(measures) {
      const end = Math.max(PREVIEW.least, ...measures.map(({ after, seconds }) => after + seconds));
      const horizons = Array.from({ length: PREVIEW.points }, (_, at) => Math.floor((end * (at + 1)) / PREVIEW.points));
      setEdits({ ...NONE, measures, ...(!site.plan && { horizons }) });
    }

    const marks = active ? { ...edits, closed: doorsThatAre("closed"), opened: doorsThatAre("open") } : null;
    return { edits, marks, result, error, change, toggleDoor, preview, end: () => setEdits(NONE) };
  }, [edits, answer, site]);
}
