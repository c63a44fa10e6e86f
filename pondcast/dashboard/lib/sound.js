// The optional alarm tone.

import { isAudible, liveState } from "./polling.js";
import { savePreferences, preferences } from "./preferences.js";

const REPEAT_MS = 2500;
let audioContext = null;
let wakeLock = null;

/** Browsers block audio until the first user gesture. */
export const isSoundBlocked = () => preferences.sound && audioContext?.state !== "running";

export function initSound(onStateChange) {
  const resumeAudio = () => {
    renewWakeLock();
    if (!preferences.sound) return;
    audioContext ??= new AudioContext();
    audioContext.onstatechange = onStateChange;
    audioContext.resume();
  };
  for (const event of ["click", "keydown", "visibilitychange"]) addEventListener(event, resumeAudio);
  // A kiosk browser can be configured to allow autoplay.
  resumeAudio();
  setInterval(() => {
    const { isOffline, farm, alerts } = liveState;
    const isAlarming = isOffline || farm?.warnings.no_alert_service || alerts.some(isAudible);
    if (isAlarming && preferences.sound && !isSoundBlocked()) playTones([880, 660, 880, 660]);
  }, REPEAT_MS);
}

export function toggleSound() {
  savePreferences({ sound: !preferences.sound });
  if (!preferences.sound) return;
  audioContext ??= new AudioContext();
  // A sample tone, for adjusting the volume.
  playTones([880]);
}

/** A locked phone suspends the page. The wake lock needs HTTPS, and ends when the page is hidden. */
async function renewWakeLock() {
  const previousLock = wakeLock;
  wakeLock = preferences.sound ? navigator.wakeLock?.request("screen").catch(() => null) : null;
  (await previousLock)?.release();
}

function playTones(frequencies) {
  frequencies.forEach((frequency, index) => {
    const oscillator = new OscillatorNode(audioContext, { type: "square", frequency });
    oscillator.connect(new GainNode(audioContext, { gain: 0.25 })).connect(audioContext.destination);
    oscillator.start(audioContext.currentTime + index * 0.25);
    oscillator.stop(audioContext.currentTime + index * 0.25 + 0.2);
  });
}
