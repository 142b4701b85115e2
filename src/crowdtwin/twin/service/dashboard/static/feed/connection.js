// Keeps a WebSocket to the twin open.

import { address } from "./api.js";
import { readUpdate } from "./wire.js";
import { answer, handOut } from "./wishes.js";

const SILENCE_MS = 5000; // the twin writes five times a second, so a line this quiet is dead
const RETRY_MS = 1000;

/** Calls `onUpdate(sections)` for each update and `onLost()` at each failure, and tries again until `signal` aborts. */
export function connect(onUpdate, onLost, signal) {
  if (signal.aborted) return;
  const socket = new WebSocket(address("live").replace(/^http/, "ws"));
  let watchdog = setTimeout(giveUp, SILENCE_MS);

  function giveUp() {
    clearTimeout(watchdog);
    signal.onabort = null;
    socket.onmessage = socket.onclose = null;
    socket.close();
    onLost();
    setTimeout(() => connect(onUpdate, onLost, signal), RETRY_MS);
  }

  socket.binaryType = "arraybuffer";
  socket.onclose = signal.onabort = giveUp;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(giveUp, SILENCE_MS);
    onUpdate(handOut(readUpdate(data)));
    socket.send(answer());
  };
}
