// The sections that the twin sends only on request. They go straight to the component that asked.

import { useEffect, useState } from "../vendor/preact-htm.js";

const ON_REQUEST = ["people", "forces", "coverage"];

const wishes = new Set(); // of { name, deliver }
const latest = new Map();

/** The latest of a section for as long as it is `wanted`; null until it has come. */
export function useSection(name, wanted) {
  const [content, deliver] = useState(null);
  useEffect(() => {
    if (!wanted) return undefined;
    const wish = { name, deliver };
    wishes.add(wish);
    deliver(latest.get(name) ?? null);
    return () => {
      wishes.delete(wish);
      deliver(null);
    };
  }, [name, wanted]);
  return wanted ? content : null;
}

/** Hands out the requested sections of an update, and gives the rest. */
export function handOut(sections) {
  // The site comes first on each connection, and nothing known of the last one need fit it.
  const changed = ON_REQUEST.filter((name) => name in sections || sections.site);
  for (const name of changed) latest.set(name, sections[name] ?? null);
  for (const { name, deliver } of wishes) if (changed.includes(name)) deliver(latest.get(name));
  return Object.fromEntries(Object.entries(sections).filter(([name]) => !ON_REQUEST.includes(name)));
}

/** The answer to an update, which names what the next is to bring. A hidden page asks for nothing. */
export function answer() {
  const wanted = document.hidden ? [] : [...wishes].map(({ name }) => name);
  for (const name of latest.keys()) if (!wanted.includes(name)) latest.delete(name);
  return ["next", ...wanted].join(" ");
}
