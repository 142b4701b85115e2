// Reads the updates that wire.py frames, and the points that people.py and forces.py write.

const NAME_BYTES = 12;
const POINTS_HEADER_BYTES = 40;
const PERSON_BYTES = 15;
const CELL_BYTES = 10;
const SPEED_UNIT = 0.1; // m/s
const FORCE_UNIT = 0.05; // m/s²
const DENSITY_UNIT = 0.05; // people per m²
const SEEN = 255;

const READERS = { people: readPeople, ensemble: readPeople, forces: readForces };

const text = new TextDecoder();

/** The sections of one update, by name. */
export const readUpdate = (buffer) => readSections(new DataView(buffer));

/** Moments of the past or the forecast: `{ time, people, ... }` each, in order of time. */
export const readMoments = (buffer) =>
  framed(new DataView(buffer)).map(([, body]) => {
    const { then, ...sections } = readSections(body);
    return { ...then, ...sections };
  });

const readSections = (all) =>
  Object.fromEntries(framed(all).map(([name, body]) => [name, (READERS[name] ?? readJson)(body)]));

const readJson = (body) => JSON.parse(text.decode(body));

function framed(all) {
  const part = (at, length) => new DataView(all.buffer, all.byteOffset + at, length);
  const sections = [];
  for (let at = 0; at < all.byteLength;) {
    const length = all.getUint32(at + NAME_BYTES, true);
    sections.push([text.decode(part(at, NAME_BYTES)).trim(), part(at + NAME_BYTES + 4, length)]);
    at += NAME_BYTES + 4 + length;
  }
  return sections;
}

/** Columns in plan coordinates. `more` makes the rest, given a function that reads one column. */
function readPoints(body, rowBytes, more) {
  const [time, left, bottom, unit, size] = [0, 8, 16, 24, 32].map((at) => body.getFloat64(at, true));
  const count = (body.byteLength - POINTS_HEADER_BYTES) / rowBytes;
  function column(Type, read) {
    const values = new Type(count);
    for (let row = 0; row < count; row++) values[row] = read(POINTS_HEADER_BYTES + row * rowBytes);
    return values;
  }
  return {
    time,
    count,
    size,
    x: column(Float64Array, (at) => left + unit * body.getUint16(at, true)),
    y: column(Float64Array, (at) => bottom + unit * body.getUint16(at + 2, true)),
    storey: column(Uint8Array, (at) => body.getUint8(at + 4)),
    ...more(column, (offset, step) => column(Float32Array, (at) => step * body.getInt8(at + offset))),
  };
}

/** In ascending order of key. Each row stands for `size` times its `presence` in people. */
function readPeople(body) {
  return readPoints(body, PERSON_BYTES, (column, signed) => ({
    key: column(Uint32Array, (at) => body.getUint32(at + 5, true)),
    vx: signed(9, SPEED_UNIT),
    vy: signed(10, SPEED_UNIT),
    seen: column(Uint8Array, (at) => body.getUint8(at + 11) === SEEN),
    presence: column(Float32Array, (at) => Math.min(body.getUint8(at + 11) / (SEEN - 1), 1)),
    doing: column(Uint8Array, (at) => body.getUint8(at + 12)),
    group: column(Uint16Array, (at) => body.getUint16(at + 13, true)), // 0 for someone alone
  }));
}

/** Cells that are `size` metres apart. */
function readForces(body) {
  return readPoints(body, CELL_BYTES, (column, signed) => ({
    density: column(Float32Array, (at) => DENSITY_UNIT * body.getUint8(at + 5)),
    expected: [signed(6, FORCE_UNIT), signed(7, FORCE_UNIT)],
    observed: [signed(8, FORCE_UNIT), signed(9, FORCE_UNIT)],
  }));
}
