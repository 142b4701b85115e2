// The tools, and what the page calls things.

import { capitalised } from "../format.js";

const AREA = "Drag a rectangle, or click corner by corner.";

/** A tool with `draws` adds a shape of its own name; a wall is a thin obstacle. */
export const TOOLS = {
  select: {
    key: "V",
    icon: "M6 3l13 9-6 1.5L10 20z",
    hint: "Click a shape to change it. Drag to look around, and scroll or pinch to zoom.",
  },
  scale: {
    key: "M",
    icon: "M3 16L16 3l5 5L8 21zM7 12l2 2m1-5l2 2m1-5l2 2",
    hint: "Click both ends of something whose length you know. The longer, the better.",
  },
  floor: { key: "F", draws: "area", icon: "M3 4h18v9h-8v7H3z", hint: `Outline where people can walk. ${AREA}` },
  wall: {
    key: "W",
    draws: "line",
    icon: "M3 7h18v10H3zm0 5h18M9 7v5m6 0v5",
    hint: "Drag along an inner wall, or click its ends. Leave gaps for the doorways.",
  },
  obstacle: {
    key: "O",
    draws: "area",
    icon: "M5 5h14v14H5zM5 12l7-7M5 19L19 5m-7 14l7-7",
    hint: `Outline a pillar, a desk or a closed room. ${AREA}`,
  },
  zone: {
    key: "Z",
    draws: "area",
    icon: "M3 8V4h4m10 0h4v4m0 8v4h-4M7 20H3v-4m5 0a4 3 0 018 0m-4-5.5a1.5 1.5 0 100-.1",
    hint: `Outline a room or an area whose people you want to know. ${AREA}`,
  },
  door: {
    key: "D",
    draws: "line",
    icon: "M2 20h5V6a12 14 0 0111 14h4",
    hint: "Drag across the doorway from post to post, or click each post.",
  },
  line: {
    key: "L",
    draws: "line",
    icon: "M12 3v18M4 12h16m-4-4l4 4-4 4",
    hint: "Drag a line. Tracked people who cross it are counted.",
  },
  coverage: {
    key: "C",
    draws: "area",
    icon: "M12 3L3 18q9 5 18 0z",
    hint: `Outline what a tracking sensor sees. ${AREA}`,
  },
  stairs: {
    key: "S",
    draws: "line",
    icon: "M3 20h5v-5h5v-5h5V5h3",
    hint: "Drag from where the stairs start on this storey to where they end on the other.",
  },
};

export const kindName = (kind) => (kind === "line" ? "Counting line" : capitalised(kind));

export const titleOf = (part) => (part.kind ? `${kindName(part.kind)} ${part.id}`.trim() : (part.id ?? "Plan picture"));

export const metres = (length) => `${length.toLocaleString("en", { maximumFractionDigits: length < 100 ? 2 : 0 })} m`;

export const squareMetres = (area) => `${area.toLocaleString("en", { maximumFractionDigits: area < 100 ? 1 : 0 })} m²`;

/** A cause from the service, as a sentence. A file name at its start keeps its case. */
export const sentence = (cause) => `${/^\S+\.\w/.test(cause) ? cause : capitalised(cause)}.`.replace(/\.\.$/, ".");
