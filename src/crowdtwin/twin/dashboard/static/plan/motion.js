// Glides each person from where they are drawn to where the latest update has them.

const FIRST_GAP_MS = 200;
const LONGEST_GAP_MS = 1000;
const SLACK = 1.25; // a glide outlasts the usual gap, so that a late update does not halt the crowd
const GAP_SMOOTHING = 0.2;
const JUMP = 5; // m: nobody is drawn gliding further

export class Motion {
  people = null;
  #fromX;
  #fromY;
  #began = -Infinity;
  #gap = FIRST_GAP_MS;

  /** Head for a new update. Both it and the last are in order of key. */
  follow(next, now) {
    const [last, progress] = [this.people, this.progress(now)];
    const [fromX, fromY] = [next.x.slice(), next.y.slice()];
    for (let row = 0, old = 0; last && row < next.count; row++) {
      while (last.key[old] < next.key[row]) old++;
      if (last.key[old] !== next.key[row] || last.storey[old] !== next.storey[row]) continue;
      const [x, y] = [this.x(old, progress), this.y(old, progress)];
      if (Math.hypot(x - next.x[row], y - next.y[row]) < JUMP) [fromX[row], fromY[row]] = [x, y];
    }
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
