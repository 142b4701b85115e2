// @ts-check
// What people read in place of ids. A page shows one site, whose names come with each connection.

import { storeyName } from "../format.js";

/** @typedef {Record<string, string>} ById */

const known = {
  zones: /** @type {Map<string, string>} */ (new Map()),
  doors: /** @type {Map<string, string>} */ (new Map()),
  storeys: /** @type {Map<string, string>} */ (new Map()),
};

/** @param {{ zones: ById, doors: ById, storeys: ById }} names */
export function setNames({ zones, doors, storeys }) {
  known.zones = new Map(Object.entries(zones));
  known.doors = new Map(Object.entries(doors));
  known.storeys = new Map(Object.entries(storeys));
}

/** @param {string} id */
export const nameOfZone = (id) => known.zones.get(id) ?? id;

/** Also of lines, stairs, lifts and service points. @param {string} id */
export const nameOfDoor = (id) => known.doors.get(id) ?? id;

/** @param {string} id */
export const nameOfStorey = (id) => known.storeys.get(id) ?? storeyName(id);

/** @param {{ kind: string, id: string }} feature */
export const nameOfFeature = ({ kind, id }) => (kind === "zone" ? nameOfZone(id) : nameOfDoor(id));

/** An alert's zone, which the site may no longer have. @param {{ zone: string, zone_name?: string }} alert */
export const zoneOfAlert = ({ zone, zone_name }) => known.zones.get(zone) ?? zone_name ?? zone;
