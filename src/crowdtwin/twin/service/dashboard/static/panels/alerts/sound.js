// Tones for those who want them: for a new alert, for a critical one until it is answered, and for losing the twin.

import { html, useEffect, useRef, useState } from "../../vendor/preact-htm.js";
import { usePreference } from "../../hooks.js";
import { IconButton } from "../parts/controls.js";
import { isCalling } from "./responses.js";

const TUNES = { critical: [988, 740, 988, 740], warning: [660, 880], blind: [440, 330] }; // Hz
const NOTE_SECONDS = 0.18;
const LOUDNESS = 0.25;
const REPEAT_MS = 10000;

let audio;

function play(tune) {
  if (audio?.state !== "running") return;
  TUNES[tune].forEach((frequency, index) => {
    const start = audio.currentTime + index * NOTE_SECONDS;
    const [note, volume] = [new OscillatorNode(audio, { type: "triangle", frequency }), new GainNode(audio)];
    volume.gain.setValueAtTime(LOUDNESS, start).exponentialRampToValueAtTime(0.001, start + 2 * NOTE_SECONDS);
    note.connect(volume).connect(audio.destination);
    note.start(start);
    note.stop(start + 2 * NOTE_SECONDS);
  });
}

/** Whether sound can be heard. A browser lets a page make none until it has been clicked or typed on. */
function useAudible(wanted) {
  const [running, setRunning] = useState(false);
  useEffect(() => {
    if (!wanted) return undefined;
    audio ??= new AudioContext();
    audio.onstatechange = () => setRunning(audio.state === "running");
    audio.onstatechange();
    const stop = new AbortController();
    for (const gesture of ["click", "keydown"])
      addEventListener(gesture, () => audio.resume(), { signal: stop.signal });
    return () => stop.abort();
  }, [wanted]);
  return wanted && running;
}

export function Sound({ alerts, blind }) {
  const [wanted, setWanted] = usePreference("sound", false);
  const audible = useAudible(wanted);
  const calling = alerts.filter(isCalling);
  const idsOf = (wanted) => calling.filter(({ severity }) => severity === wanted).map(({ id }) => id);
  const [critical, warnings] = [idsOf("critical"), idsOf("warning")];
  const heard = useRef([]);

  useEffect(() => {
    if (!audible || !critical.length) return undefined;
    play("critical");
    const timer = setInterval(play, REPEAT_MS, "critical");
    return () => clearInterval(timer);
  }, [audible, critical.join()]);

  useEffect(() => {
    if (audible && warnings.some((id) => !heard.current.includes(id))) play("warning");
    heard.current = warnings;
  }, [warnings.join()]);

  useEffect(() => void (audible && blind && play("blind")), [blind]);

  if (wanted && !audible) return html`<button class="button warning urgent">Click to allow sound</button>`;
  return html`<${IconButton}
    icon=${wanted ? "sound" : "silent"}
    label="Sound"
    aria-pressed=${wanted}
    onClick=${() => setWanted(!wanted)}
  />`;
}
