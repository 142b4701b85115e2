// Glides each person from where they are drawn to where the latest update has them.

const FIRST_GAP_MS = 200;
const LONGEST_GAP_MS = 1000;
const SLACK = 1.25; // a glide outlasts the usual gap, so that a late update does not halt the crowd
const GAP_SMOOTHING = 0.2;
const JUMP = 5; // m: nobody is drawn gliding further
const FASTEST = 4; // m/s, which someone may have kept up between two moments

export class Motion {
  people = null;
  moves = false; // whether anyone does, in the present glide
  #fromX;
  #fromY;
  #began = -Infinity;
  #gap = FIRST_GAP_MS;

  /** Head for a new update. */
  follow(next, now) {
    const [last, progress] = [this.people, this.progress(now)];
    const [fromX, fromY] = [next.x.slice(), next.y.slice()];
    this.moves = false;
    forEachInBoth(next, last, (row, old) => {
      const [x, y] = [this.x(old, progress), this.y(old, progress)];
      const squared = (x - next.x[row]) ** 2 + (y - next.y[row]) ** 2;
      if (squared < JUMP ** 2) [fromX[row], fromY[row]] = [x, y];
      this.moves ||= squared > 0;
    });
    if (last) this.#gap += GAP_SMOOTHING * (Math.min(now - this.#began, LONGEST_GAP_MS) - this.#gap);
    [this.people, this.#fromX, this.#fromY, this.#began] = [next, fromX, fromY, now];
  }

  /** From 0 to 1, through the present glide. */
  progress(now) {
    return Math.min(Math.max((now - this.#began) / (SLACK * this.#gap), 0), 1);
  }

  x(row, progress) {
    return this.#fromX[row] + progress * (this.people.x[row] - this.#fromX[row]);
  }

  y(row, progress) {
    return this.#fromY[row] + progress * (this.people.y[row] - this.#fromY[row]);
  }
}

/** The people of one moment, moved a `share` of the way to their places at another. */
export function towards(people, other, share) {
  const [x, y, reach] = [people.x.slice(), people.y.slice(), FASTEST * Math.abs(other.time - people.time)];
  forEachInBoth(people, other, (row, there) => {
    const [east, north] = [other.x[there] - x[row], other.y[there] - y[row]];
    if (Math.hypot(east, north) < reach) [x[row], y[row]] = [x[row] + share * east, y[row] + share * north];
  });
  return { ...people, x, y };
}

/** Visits each person who is on one storey in both, with their row in each. Both are in order of key. */
function forEachInBoth(people, other, visit) {
  for (let row = 0, there = 0; other && row < people.count; row++) {
    while (other.key[there] < people.key[row]) there++;
    if (other.key[there] === people.key[row] && other.storey[there] === people.storey[row]) visit(row, there);
  }
}
