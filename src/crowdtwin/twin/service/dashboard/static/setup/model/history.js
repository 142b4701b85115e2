// Undo and redo.

import { useReducer } from "../../vendor/preact-htm.js";

const MOST_STEPS = 200;

const ACTIONS = {
  /** Edits that follow each other with the same `gesture`, such as those of one drag, are undone together. */
  edit(history, make, gesture) {
    const draft = make(history.draft);
    if (draft === history.draft) return history;
    const goesOn = gesture != null && gesture === history.gesture;
    const past = goesOn ? history.past : [...history.past, history.draft].slice(-MOST_STEPS);
    return { past, draft, future: [], gesture };
  },
  undo: ({ past, draft, future }) =>
    past.length ? { past: past.slice(0, -1), draft: past.at(-1), future: [draft, ...future] } : { past, draft, future },
  redo: ({ past, draft, future }) =>
    future.length ? { past: [...past, draft], draft: future[0], future: future.slice(1) } : { past, draft, future },
  forget: ({ draft }) => ({ past: [], draft, future: [] }),
};

export function useHistory(first) {
  const [history, act] = useReducer(
    (old, [name, ...rest]) => ACTIONS[name](old, ...rest),
    ACTIONS.forget({ draft: first }),
  );
  const actions = Object.keys(ACTIONS).map((name) => [name, (...rest) => act([name, ...rest])]);
  return {
    draft: history.draft,
    canUndo: history.past.length > 0,
    canRedo: history.future.length > 0,
    ...Object.fromEntries(actions),
  };
}
