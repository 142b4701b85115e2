// The draft and the site's files: checking as the user works, saving, and downloading.

import { useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { get, post, request } from "../../feed/api.js";
import { draftFrom, isSame, needsName, withStoreysInOrder, withoutIdleCounters } from "./draft.js";
import { useHistory } from "./history.js";
import { withGuessedSides } from "./sides.js";

const PAUSE = 400; // ms after an edit before it is checked
const CONFLICT = 409;

/** The files as `opened`, with the shape that each of the draft's keys has in them. */
function baseOf(opened, draft) {
  const drawn = opened.draft.shapes.filter((shape) => shape.geometry).values();
  const listed = new Map(opened.draft.shapes.map((shape) => [`${shape.kind} ${shape.id}`, shape]));
  const stored = draft.shapes.map((shape) => {
    const { origin } = shape.geometry ? drawn.next().value : listed.get(`${shape.kind} ${shape.id}`);
    return [shape.key, { ...shape, origin }];
  });
  return { opened, draft, shapes: new Map(stored) };
}

function bodyOf(draft, base) {
  const bare = ({ key, stream_width, ...part }) => part;
  const shape = ({ key, guessed, lost, geometry, ...rest }) => {
    const stored = base.shapes.get(key);
    const same_geometry = geometry != null && geometry === stored?.geometry;
    return { ...rest, origin: stored?.origin ?? null, same_geometry, geometry: same_geometry ? null : geometry };
  };
  return {
    revision: base.opened.draft.revision,
    shapes: draft.shapes.map(shape),
    backdrops: draft.backdrops.map(bare),
    sensors: draft.sensors.map(bare),
    rules: draft.rules.map(bare),
  };
}

/** The draft laid over files that may have changed since `base`, in which its shapes are found again. */
function bodyOver(current, draft, base) {
  if (current.draft.revision === base.opened.draft.revision) return bodyOf(draft, base);
  const mark = (shape) =>
    `${shape.kind} ${needsName(shape.kind) ? shape.id : JSON.stringify([shape.storey, shape.geometry])}`;
  const theirs = Map.groupBy(current.draft.shapes, mark);
  const shapes = new Map([...base.shapes].map(([key, shape]) => [key, theirs.get(mark(shape))?.shift()]));
  const known = new Set([...draft.sensors, ...base.draft.sensors].map((sensor) => sensor.id));
  const sensors = [...draft.sensors, ...current.draft.sensors.filter((sensor) => !known.has(sensor.id))];
  return bodyOf({ ...draft, sensors }, { opened: current, shapes });
}

/** With the `key` of the part that each concerns. */
const withKeys = (findings, draft) =>
  findings.map((finding) => ({
    ...finding,
    key: (draft.shapes[finding.shape] ?? draft.sensors.findLast((one) => one.id === finding.sensor) ?? draft.rules.findLast((one) => one.id === finding.rule))?.key,
  }));

export function useFiles(firstOpened) {
  const [base, setBase] = useState(() => baseOf(firstOpened, draftFrom(firstOpened.draft)));
  const history = useHistory(base.draft);
  const [findings, setFindings] = useState([]);
  const [refusal, setRefusal] = useState(null); // `{ message, isConflict }`
  const [isSaving, setSaving] = useState(false);
  const checking = useRef(Promise.resolve());
  const { draft } = history;
  const isChanged = !isSame(draft, base.draft);
  const refuse = (error) => setRefusal({ message: error.message, isConflict: error.status === CONFLICT });

  useEffect(() => {
    if (isSaving) return;
    let isOutdated = false;
    async function check() {
      if (isOutdated) return;
      try {
        const checked = await post("api/setup/check", bodyOf(draft, base));
        if (!isOutdated) setFindings(withKeys(checked.findings, draft));
      } catch (error) {
        if (!isOutdated && error.status === CONFLICT) refuse(error); // a save tells of any other failure
      }
    }
    const timer = setTimeout(() => (checking.current = checking.current.then(check)), PAUSE);
    return () => {
      isOutdated = true;
      clearTimeout(timer);
    };
  }, [draft, base, isSaving]);

  useEffect(() => {
    const warn = (event) => event.preventDefault();
    if (isChanged && !refusal?.isConflict) addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [isChanged, refusal]);

  /** Gives the mistakes that stopped it, if any. */
  async function save() {
    setSaving(true);
    setRefusal(null);
    try {
      const saved = await post("api/setup/site", bodyOf(draft, base), { method: "PUT" });
      const found = withKeys(saved.findings, draft);
      setFindings(found);
      if (!saved.opened) return found;
      if (hasLostMore(base, draft)) history.forget();
      setBase(baseOf(saved.opened, draft));
    } catch (error) {
      refuse(error);
    } finally {
      setSaving(false);
    }
    return [];
  }

  async function download() {
    try {
      const body = JSON.stringify(bodyOver(await get("api/setup/site"), draft, base));
      const reply = await request("api/setup/archive", {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body,
      });
      const link = Object.assign(document.createElement("a"), { download: `${base.opened.name}.zip` });
      link.href = URL.createObjectURL(await reply.blob());
      link.click();
    } catch (error) {
      refuse(error);
    }
  }

  /** What follows from an edit. */
  function settled(draft, old) {
    if (draft === old) return old;
    const mayGo = (sensor) => base.opened.wiring[sensor.id]?.is_removable ?? true;
    const ordered = withStoreysInOrder(withoutIdleCounters(draft, old, mayGo));
    return withGuessedSides(ordered, (door) => !base.shapes.has(door.key));
  }

  return {
    ...history,
    edit: (make, gesture) => history.edit((old) => settled(make(old), old), gesture),
    opened: base.opened,
    saved: base.draft,
    ...{ isChanged, isSaving, findings, refusal, refuse, save, download },
    dismiss: () => setRefusal(null),
  };
}

/** Whether undo would bring back a shape without the properties that only its file had. */
function hasLostMore(base, draft) {
  const kept = new Set(draft.shapes.map((shape) => base.shapes.get(shape.key)?.origin));
  return base.opened.with_more.some((origin) => !kept.has(origin));
}
