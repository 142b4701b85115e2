// The time slider, from the recent past into the forecast.

import { html, useEffect } from "../vendor/preact-htm.js";
import { clockTime, duration, shortTime } from "../format.js";
import { usePlayer } from "./player.js";

const POSITIONS = 1000;
const NOW_AT = 0.7; // of the track, however far it reaches either way
const SNAP = 0.008; // of the track: a thumb this near to now is now
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };
const STEP_SECONDS = 2; // of playing at the usual speed
const TO_THE_SECOND = 300; // s of a clip
const ICONS = { play: "M7 4v16l13-8z", pause: "M6 4h4v16H6zm8 0h4v16h-4z" };

/** For a view without a plan. It takes what `usePlayer` takes, the site's `timezone`, and an alert's `clip` to go to. */
export function TimeSlider({ timezone, clip, ...span }) {
  const player = usePlayer(span);
  useEffect(() => {
    if (!clip) return undefined;
    player.showClip(clip, clip.worst);
    return player.goLive;
  }, [clip]);
  return html`<${Timeline} player=${player} timezone=${timezone} />`;
}

/** How far a player's time is from now, in words. */
export function offsetOf({ era, time, now }) {
  if (era === "live") return "now";
  return era === "future" ? `in ${duration(time - now)}` : `${duration(now - time)} ago`;
}

/** `alerts` are marked on the track where they opened. */
export function Timeline({ player, timezone, alerts = [] }) {
  const { time, now, from, to, era, clip, playing } = player;
  const [times, shares] = clip
    ? [
        [from, to],
        [0, 1],
      ]
    : [
        [from, now, to],
        [0, NOW_AT, 1],
      ];
  const shareOf = (moment) => interpolated(moment, times, shares);
  const at = (moment) => ({ "--at": shareOf(moment) });
  const reading = `${clockTime(time ?? now, timezone)}, ${offsetOf(player)}`;
  const endTime = to - from > TO_THE_SECOND ? shortTime : clockTime;
  const action = playing ? "Pause" : era === "live" ? "Play the forecast" : "Play";

  function drag({ target }) {
    const share = target.value / POSITIONS;
    if (!clip && Math.abs(share - NOW_AT) < SNAP) player.goLive();
    else player.seek(interpolated(share, shares, times));
  }

  function press(event) {
    const step = STEPS[event.key] * STEP_SECONDS * player.usual;
    const next = (time ?? now) + step;
    const reachesNow = !clip && era !== "live" && (era === "past" ? next >= now : next <= now);
    if (event.key === " ") (playing ? player.pause : player.play)();
    else if (event.key === "Escape" || reachesNow) player.goLive();
    else if (step) player.seek(next);
    else return;
    event.preventDefault();
  }

  return html`
    <div class=${`timeline era-${era} ${clip ? "clip" : ""}`} role="group" aria-label="Time">
      <button class="play" aria-label=${action} title=${action} onClick=${playing ? player.pause : player.play}>
        <svg viewBox="0 0 24 24" aria-hidden="true"><path d=${playing ? ICONS.pause : ICONS.play} /></svg>
      </button>
      <button class="speed" title="Speed" disabled=${era !== "past"} onClick=${player.toggleFast}>
        ${player.speed}×
      </button>
      <div class="track" style=${{ "--now": clip ? 1 : NOW_AT }}>
        <div class="ticks" aria-hidden="true">
          <span>${clip ? endTime(from, timezone) : `−${duration(now - from)}`}</span>
          <span class="middle" style=${at(clip ? clip.mark : now)}>${clip ? "alert" : "now"}</span>
          <span>${clip ? endTime(to, timezone) : `+${duration(to - now)}`}</span>
        </div>
        ${alerts
          .filter(({ opened }) => !clip && opened >= from)
          .map(({ id, opened, severity }) => html`<i key=${id} class=${severity} style=${at(opened)}></i>`)}
        <input
          type="range"
          max=${POSITIONS}
          value=${Math.round(POSITIONS * shareOf(time ?? now))}
          aria-label="Time shown"
          aria-valuetext=${reading}
          onInput=${drag}
          onKeyDown=${press}
        />
      </div>
      <p class="time-shown"><b>${clockTime(time ?? now, timezone)}</b> ${offsetOf(player)}</p>
      <button class="to-live" disabled=${era === "live"} onClick=${player.goLive}>Back to live</button>
    </div>
  `;
}

/** Along straight lines between the points `xs`, `ys`, and level beyond them. */
function interpolated(x, xs, ys) {
  const next = xs.findIndex((edge) => edge > x);
  if (next <= 0) return ys.at(next);
  return ys[next - 1] + ((x - xs[next - 1]) / (xs[next] - xs[next - 1])) * (ys[next] - ys[next - 1]);
}
