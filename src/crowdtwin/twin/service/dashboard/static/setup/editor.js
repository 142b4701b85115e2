// All that the page's parts share: the draft, what is selected, and what can be done.

import { useMemo, useState } from "../vendor/preact-htm.js";
import { request } from "../feed/api.js";
import { storeyName } from "../format.js";
import { useIsTyping } from "./fields.js";
import * as drafts from "./model/draft.js";
import { useFiles } from "./model/files.js";
import { mapped, plus, ringsOf } from "./model/geometry.js";
import { useAspects, useFit, useHeard } from "./model/live.js";
import { doorWarnings } from "./model/sides.js";
import { canLoseCorner, removeCorner } from "./stage/selecting.js";
import { TOOLS } from "./tools.js";

const LARGEST_PICTURE = 32 * 2 ** 20; // bytes that the service takes
const BESIDE = [1, -1]; // m from a shape to its copy

export function useEditor(opened) {
  const files = useFiles(opened);
  const { draft, edit } = files;
  const [wantedStorey, setStorey] = useState(null);
  const [wantedTool, setTool] = useState({ name: "select" });
  const [selection, setSelection] = useState({});
  const [isSnapping, setSnapping] = useState(true);
  const [isLoading, setLoading] = useState(false);

  // Undo may take away the storey, the part or the corner that was in hand.
  const storey = draft.storeys.includes(wantedStorey) ? wantedStorey : draft.storeys[0];
  const { list, part } = drafts.find(draft, selection.key);
  const hasCorner =
    part?.geometry && selection.corner && ringsOf(part.geometry)[selection.corner[0]]?.[selection.corner[1]];
  const backdrop = draft.backdrops.find((one) => one.storey === storey);
  const awaitsScale = Boolean(backdrop) && backdrop.width == null && !drafts.drawnOn(draft, storey).length;

  const heard = useHeard(list === "sensors" && files.opened.formats[part.format] ? part.id : null);
  const heardDoors = Object.keys(heard.doors);
  const findings = useMemo(
    () => [...files.findings, ...doorWarnings(draft, heardDoors)],
    [files.findings, draft.shapes, draft.sensors, heardDoors.join("\n")],
  );
  // Reversed, so that a mistake wins over a warning.
  const faults = useMemo(() => new Map(findings.toReversed().map((one) => [one.key, one.severity])), [findings]);

  /** Why a tool cannot be used now. */
  function barrier(name) {
    if (name === "match") return list !== "sensors" && "Select a camera first";
    if (name === "scale") return !backdrop && "Load a plan picture first";
    if (TOOLS[name].draws && awaitsScale) return "Set the picture's scale first";
    return name === "stairs" && draft.storeys.length < 2 && "Add a second storey first";
  }

  const editor = {
    ...files,
    ...{ storey, list, part, backdrop, barrier, isSnapping, setSnapping, isLoading, heard, findings, faults },
    isChanged: useIsTyping() || files.isChanged,
    tool: awaitsScale && !part ? { name: "scale" } : barrier(wantedTool.name) ? { name: "select" } : wantedTool,
    selected: part?.key,
    corner: hasCorner ? selection.corner : null,
    sought: selection.sought,
    awaitsName: Boolean(selection.isNew),
    fit: useFit(part?.ground_points),
    aspects: useAspects(draft.backdrops),

    select: (key, corner) => setSelection({ key, corner, sought: selection.sought }),
    /** Selects a shape that has just been made, so that its name can be typed at once. */
    selectNew: (key) => setSelection({ key, sought: selection.sought, isNew: true }),
    /** Selects a part, and brings it into view. */
    open(key, from = draft) {
      const { part: sought } = drafts.find(from, key);
      if (sought?.geometry || sought?.place || sought?.ground_points?.length) setStorey(drafts.storeyOf(from, sought));
      setSelection({ key, sought: Symbol() });
      setTool({ name: "select" });
    },
    /** `more` may name the `shape` that is to get the outline, or the `source` of a coverage. */
    choose(name, more) {
      setTool({ name, ...more });
      if (name !== "select" && name !== "match" && !more) setSelection({ sought: selection.sought });
    },
    showStorey(name) {
      setStorey(name);
      if (!wantedTool.shape) editor.open(null);
    },
    set: (changes) => edit((old) => drafts.change(old, part.key, changes)),
    create(to, made, isToBeNamed = true) {
      edit((old) => drafts.add(old, to, made));
      editor.open(made.key, drafts.add(draft, to, made));
      if (isToBeNamed) setSelection((old) => ({ ...old, isNew: true }));
    },
    isRemovable: Boolean(part) && (list !== "sensors" || (files.opened.wiring[part.id]?.is_removable ?? true)),
    remove() {
      if (!editor.corner) return editor.isRemovable && edit((old) => drafts.remove(old, part.key));
      if (canLoseCorner(part.geometry, editor.corner)) removeCorner(editor);
    },
    canCopy: Boolean(part?.geometry && TOOLS[part.kind]),
    copy() {
      const { kind, capacity, to_storey } = part;
      const geometry = mapped(part.geometry, (point) => plus(point, BESIDE));
      editor.create(
        "shapes",
        drafts.newShape(draft, kind, { geometry, storey, capacity, to_storey, guessed: kind === "door" }),
        false,
      );
    },
    async loadPicture(file) {
      setLoading(true);
      files.dismiss();
      try {
        if (file.size > LARGEST_PICTURE) throw new Error("it is larger than the limit of 32 MiB");
        const { image } = await (await request("api/setup/picture", { method: "POST", body: file })).json();
        const made = drafts.keyed({ image, storey, width: null, turn: 0, ...cornerFor(draft) });
        edit((old) => (backdrop ? drafts.change(old, backdrop.key, { image }) : drafts.add(old, "backdrops", made)));
        editor.choose("scale");
      } catch (error) {
        files.refuse({ message: `${file.name} cannot be used: ${error.message}` });
      } finally {
        setLoading(false);
      }
    },
    async save() {
      const field = document.querySelector("input[aria-invalid=true]");
      const [empty] = drafts.emptyStoreys(draft);
      if (field) {
        field.focus();
        return files.refuse({ message: `not saved: correct “${field.labels[0].textContent.trim()}” first, or press Escape in it` });
      }
      if (empty) {
        editor.showStorey(empty);
        return files.refuse({ message: `not saved: ${storeyName(empty)} is empty. Draw its floor, or delete it` });
      }
      const mistakes = await files.save();
      if (mistakes.length) editor.open(mistakes[0].key);
    },
  };
  return editor;
}

/** A new picture lies where the others do, or else at the plan's own corner. */
function cornerFor(draft) {
  const [other] = draft.backdrops;
  const points = drafts.ofKind(draft, "floor").flatMap((floor) => ringsOf(floor.geometry).flat());
  const least = (axis) => points.reduce((low, point) => Math.min(low, point[axis]), points[0]?.[axis] ?? 0);
  return other ? { x: other.x, y: other.y } : { x: least(0), y: least(1) };
}
