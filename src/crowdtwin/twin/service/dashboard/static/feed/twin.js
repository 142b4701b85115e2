// The twin as the page knows it: the latest of each section, and whether that can be trusted.

import { useEffect, useState } from "../vendor/preact-htm.js";
import { connect } from "./connection.js";
import { setNames } from "./names.js";

const STALLED_MS = 5000; // the twin's clock moves on every second, even with no input

/** `{ site, state, forecast, history, blind, link }`; `link` is connecting, live, stalled or lost. */
export function useTwin() {
  const [twin, setTwin] = useState({ link: "connecting" });

  useEffect(() => {
    let time = null;
    let movedAt = performance.now();

    function onUpdate(sections) {
      if (sections.site) setNames(sections.site.names);
      if (sections.state && sections.state.time !== time) {
        [time, movedAt] = [sections.state.time, performance.now()];
      }
      const link = performance.now() - movedAt > STALLED_MS ? "stalled" : "live";
      // The site comes first on each connection, and nothing known of the last one need fit it.
      const merged = (known) => ({ ...(sections.site ? {} : known), ...sections, link });
      setTwin((known) => (known.link === link && !Object.keys(sections).length ? known : merged(known)));
    }

    const leaving = new AbortController();
    connect(onUpdate, () => setTwin((known) => ({ ...known, link: "lost" })), leaving.signal);
    return () => leaving.abort();
  }, []);

  return twin;
}
