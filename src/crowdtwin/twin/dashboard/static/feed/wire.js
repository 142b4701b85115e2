// Reads the updates that wire.py and sections.py write.

const NAME_BYTES = 12;
const PEOPLE_HEADER_BYTES = 32;
const PERSON_BYTES = 12;
const SPEED_UNIT = 0.1; // m/s
const SEEN = 255;

const text = new TextDecoder();

/** The sections of one update, by name. */
export function readUpdate(buffer) {
  const sections = {};
  for (let at = 0; at < buffer.byteLength; ) {
    const name = text.decode(new DataView(buffer, at, NAME_BYTES)).trim();
    const length = new DataView(buffer).getUint32(at + NAME_BYTES, true);
    const body = new DataView(buffer, at + NAME_BYTES + 4, length);
    sections[name] = name === "people" ? readPeople(body) : JSON.parse(text.decode(body));
    at = body.byteOffset + length;
  }
  return sections;
}

/** Columns in plan coordinates, in ascending order of key. */
function readPeople(body) {
  const [time, left, bottom, unit] = [0, 8, 16, 24].map((at) => body.getFloat64(at, true));
  const count = (body.byteLength - PEOPLE_HEADER_BYTES) / PERSON_BYTES;
  const column = (Type, read) => new Type(count).map((_, row) => read(PEOPLE_HEADER_BYTES + row * PERSON_BYTES));
  return {
    time,
    count,
    key: column(Uint32Array, (at) => body.getUint32(at, true)),
    x: column(Float64Array, (at) => left + unit * body.getUint16(at + 4, true)),
    y: column(Float64Array, (at) => bottom + unit * body.getUint16(at + 6, true)),
    vx: column(Float32Array, (at) => SPEED_UNIT * body.getInt8(at + 8)),
    vy: column(Float32Array, (at) => SPEED_UNIT * body.getInt8(at + 9)),
    storey: column(Uint8Array, (at) => body.getUint8(at + 10)),
    seen: column(Uint8Array, (at) => body.getUint8(at + 11) === SEEN),
    presence: column(Float32Array, (at) => Math.min(body.getUint8(at + 11) / (SEEN - 1), 1)),
  };
}
