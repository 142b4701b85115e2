// The states of doors and links, and looking things up by their names.

export const PASSAGES = { open: "open", closed: "closed", in_only: "in only", out_only: "out only" };

/** The entry for a name that users chose, which may also be that of a built-in property. */
export const entryOf = (byName, name) => (Object.hasOwn(byName, name) ? byName[name] : undefined);

export const passageOf = (state, door) => entryOf(state.doors, door) ?? "open";
