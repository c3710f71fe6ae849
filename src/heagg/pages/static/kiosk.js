// Sends frames and shows what comes back. Every decision, count and wait is the terminal's.

import { byId, call, sentence, sleep } from "./api.js";
import { Camera, CameraError } from "./camera.js";

const OTHER_WAY = "Please use another way in.";
const WORDS = {
  idle: ["Look at the camera", "Place your face in the oval"],
  checking: ["Checking…", "Hold still"],
  accepted: ["Welcome", "Please come in."],
  rejected: ["Not recognised", "Try again, or ask for help."],
  spoof: ["Not accepted", "Please face the camera in person."],
  paused: ["Please wait", "There were too many tries."],
  error: ["Out of service"],
  camera: ["No camera"],
};
const TONES = { accepted: [660, 880], rejected: [330, 262], spoof: [330, 262] };
const FRAME_SECONDS = 0.2; // apart, so that the frames of an attempt differ
const RETRY_SECONDS = 2;

const camera = new Camera(byId("video"));
const audio = new AudioContext();

function show({ state, advice, progress = 0 }) {
  const [headline, detail] = WORDS[state];
  if (document.body.dataset.state !== state) sound(TONES[state] ?? []);
  document.body.dataset.state = state;
  say("headline", headline);
  say("detail", state === "error" ? `${advice} ${OTHER_WAY}` : advice || detail);
  byId("progress").style.setProperty("--progress", progress);
  byId("countdown").hidden = state !== "paused";
}

// A screen reader speaks every write, even of the same words.
function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function sound(pitches) {
  if (audio.state !== "running") return; // it would all play at the first touch
  pitches.forEach((frequency, index) => {
    const start = audio.currentTime + 0.16 * index;
    const tone = new OscillatorNode(audio, { frequency });
    const volume = new GainNode(audio, { gain: 0.2 });
    volume.gain.setTargetAtTime(0, start + 0.08, 0.04);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.3);
  });
}

async function hold(screen) {
  show(screen);
  const end = performance.now() / 1000 + (screen.seconds || FRAME_SECONDS);
  for (let left; (left = end - performance.now() / 1000) > 0; await sleep(left % 1 || 1)) {
    const whole = Math.ceil(left);
    say("countdown", `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`);
  }
}

async function watch() {
  const { title, screen } = await call("start");
  say("title", title);
  await camera.start();
  navigator.wakeLock?.request().catch(() => {});
  await hold(screen);
  for (;;) await hold(await call("frame", await camera.frame()));
}

addEventListener("pointerdown", () => audio.resume());
for (;;) {
  try {
    await watch();
  } catch (error) {
    camera.stop();
    const state = error instanceof CameraError ? "camera" : "error";
    const advice = error.status === 0 ? "The door’s program has stopped." : sentence(error.message);
    await hold({ state, advice, seconds: RETRY_SECONDS });
  }
}
