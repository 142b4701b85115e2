// What the page asks the service for while the user works.

import { useEffect, useState } from "../../vendor/preact-htm.js";
import { address, get, post } from "../../feed/api.js";

const WITH_TRACKS = 200; // ms between two looks
const WITHOUT_TRACKS = 1000;
const TRAIL = 60_000; // ms of a track that stay in view
const MOST_TRAILS = 200;
export const FEWEST_POINTS = 4;
const FIT_PAUSE = 80; // ms

const NOTHING = { doors: {}, sensors: {}, zones: {}, tracks: {}, trails: new Map() };

/** What has been heard. `trails` holds the recent tracks of the source `tracksOf`, in its own units. */
export function useHeard(tracksOf) {
  const [heard, setHeard] = useState(NOTHING);
  useEffect(() => {
    const stopping = new AbortController();
    let [trails, timer] = [new Map(), null];
    async function look() {
      const news = await get("api/setup/heard", { tracks: tracksOf }, { signal: stopping.signal }).catch(() => null);
      if (stopping.signal.aborted) return;
      trails = extended(trails, news?.tracks ?? {}, performance.now());
      const now = performance.now();
      setHeard((old) => ({
        ...(news ?? NOTHING),
        doors: { ...aged(old, now, news), ...news?.doors },
        trails,
        tracksOf,
        now,
        isLost: !news,
      }));
      timer = setTimeout(look, tracksOf ? WITH_TRACKS : WITHOUT_TRACKS);
    }
    look();
    return () => {
      stopping.abort();
      clearTimeout(timer);
    };
  }, [tracksOf]);
  return heard.tracksOf === tracksOf ? heard : { ...heard, tracks: {}, trails: NOTHING.trails };
}

/** The twin forgets what it has heard with each save, but the page need not, unless that sensor is gone. */
const aged = ({ doors, now: then }, now, news) =>
  Object.fromEntries(
    Object.entries(doors)
      .filter(([, door]) => door.line == null || news?.sensors[door.source]?.ago != null)
      .map(([id, door]) => [id, { ...door, ago: door.ago + (now - then) / 1000 }]),
  );

function extended(old, tracks, now) {
  const trails = new Map(old);
  for (const [id, point] of Object.entries(tracks)) {
    const steps = (old.get(id) ?? []).filter((step) => step.time > now - TRAIL);
    trails.delete(id); // the latest last
    trails.set(id, [...steps, { point, time: now }]);
  }
  return new Map([...trails].filter(([, steps]) => steps.at(-1).time > now - TRAIL).slice(-MOST_TRAILS));
}

/** The fit of a camera's ground points, or `{ refusal }`; null while they are too few. */
export function useFit(points) {
  const [answer, setAnswer] = useState(null);
  const isEnough = points?.length >= FEWEST_POINTS;
  useEffect(() => {
    if (!isEnough) return;
    const stopping = new AbortController();
    const ask = () =>
      post("api/setup/fit", { ground_points: points }, { signal: stopping.signal })
        .catch((error) => ({ refusal: error.message }))
        .then((fit) => stopping.signal.aborted || setAnswer({ fit, count: points.length }));
    const timer = setTimeout(ask, FIT_PAUSE);
    return () => {
      stopping.abort();
      clearTimeout(timer);
    };
  }, [points]);
  return isEnough && answer?.count === points.length ? answer.fit : null;
}

export const pictureAddress = (image) => address("api/setup/picture", { image });

/** Each picture's height over its width, once it has loaded; null for one that cannot be read. */
export function useAspects(backdrops) {
  const [aspects, setAspects] = useState({});
  const images = backdrops.map((backdrop) => backdrop.image);
  useEffect(() => {
    for (const image of images.filter((one) => !(one in aspects))) {
      const picture = Object.assign(new Image(), { src: pictureAddress(image) });
      const note = (aspect) => setAspects((old) => ({ ...old, [image]: aspect }));
      picture.onload = () => note(picture.height / picture.width);
      picture.onerror = () => note(null);
    }
  }, [images.join("\n")]);
  return aspects;
}

/** One answer of the service; undefined until it has come. */
export function useAnswer(path) {
  const [answer, setAnswer] = useState(undefined);
  useEffect(() => void get(path).then(setAnswer, () => setAnswer(null)), [path]);
  return answer;
}
