// What components need to know of their own element, and of the service.

import { useEffect, useRef, useState } from "./vendor/preact-htm.js";
import { get } from "./feed/api.js";

const RETRY_SECONDS = 5;
const PATIENCE_SECONDS = 7; // past the time for the next request, after which this one has failed

/** `{ width, height }` in pixels; null until the element is laid out. */
export function useSize(ref) {
  const [size, setSize] = useState(null);
  useEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setSize(contentRect));
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return size;
}

export function useOnScreen(ref) {
  const [onScreen, setOnScreen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => setOnScreen(entries.at(-1).isIntersecting), {
      rootMargin: "100%",
    });
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return onScreen;
}

/**
 * `{ value, error }` of a GET that is repeated every `seconds`; nothing while `path` is null.
 * A failure keeps the last value. Each request takes the latest `parameters`, and a new `key` starts afresh.
 */
export function usePolled(path, seconds, { parameters, key } = {}) {
  const [known, setKnown] = useState({});
  const latest = useRef();
  latest.current = parameters;
  useEffect(() => {
    const stop = new AbortController();
    let timer;
    async function ask() {
      const signal = AbortSignal.any([stop.signal, AbortSignal.timeout(1000 * (seconds + PATIENCE_SECONDS))]);
      const news = await get(path, latest.current, { signal }).then(
        (value) => ({ value, error: null }),
        (error) => ({ error }),
      );
      if (stop.signal.aborted) return;
      setKnown((last) => ({ ...last, ...news }));
      timer = setTimeout(ask, 1000 * (news.error ? Math.min(seconds, RETRY_SECONDS) : seconds));
    }
    if (path) ask();
    return () => {
      stop.abort();
      clearTimeout(timer);
      setKnown({});
    };
  }, [path, key]);
  return known;
}

/** Like `useState`, but this browser remembers the value. */
export function usePreference(name, usual) {
  const key = `crowdtwin.${name}`;
  const [value, setValue] = useState(() => JSON.parse(localStorage.getItem(key)) ?? usual);
  function remember(next) {
    localStorage.setItem(key, JSON.stringify(next));
    setValue(next);
  }
  return [value, remember];
}
