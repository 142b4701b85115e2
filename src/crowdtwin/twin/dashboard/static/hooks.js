// What components need to know of their own element.

import { useEffect, useState } from "./vendor/preact-htm.js";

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
