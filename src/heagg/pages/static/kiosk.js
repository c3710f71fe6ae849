// Sends frames and shows what comes back. Every decision, count and wait is the terminal's.

import { byId, call, sentence, sleep } from "./api.js";
import { Camera, CameraError } from "./camera.js";

const OTHER_WAY = "Please use another way in.";
const WORDS = {
  idle: ["Look at the camera", "Place your face in the oval"],
  checking: ["Checking…", "Hold still"],
  accepted: ["Welcome", "Please come in."],
  rejected: ["Not recognised", "Step away to try again, or ask for help."],
  spoof: ["Not accepted", "Please face the camera in person."],
  done: ["Please step away", "The door is ready for a new visit once you have."],
  paused: ["Please wait", "There were too many tries."],
  error: ["Out of service"],
  camera: ["No camera"],
};
const TONES = { accepted: [660, 880], rejected: [330, 262], spoof: [330, 262] };
const FRAME_SECONDS = 0.2; // apart, so that the frames of an attempt differ
const RETRY_SECONDS = 2;
// An answer that decides may wait for the server and the lock. Any other comes at once.
const PATIENCE_SECONDS = { checking: 12, idle: 6, other: 2 };
const STOPPED = "The door’s program has stopped. This page carries on once it is started again.";

const camera = new Camera(byId("video"));
const audio = new AudioContext();
let key; // in memory only, and never sent

function show({ state, advice, progress = 0, seconds = 0 }) {
  const [headline, detail] = WORDS[state];
  if (document.body.dataset.state !== state) sound(TONES[state] ?? []);
  document.body.dataset.state = state;
  say("headline", headline);
  say("detail", state === "error" ? `${advice} ${OTHER_WAY}` : advice || detail);
  byId("progress").style.setProperty("--progress", progress);
  byId("countdown").hidden = state !== "paused";
  const whole = Math.ceil(seconds);
  say("countdown", `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`);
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

// No screen outlasts a program that has stalled. Nothing more is sent meanwhile, since frames that
// queued up would be judged after their visitor had gone.
async function ask(name, body) {
  const seconds = PATIENCE_SECONDS[document.body.dataset.state] ?? PATIENCE_SECONDS.other;
  const stalled = { state: "error", advice: "The door’s program is not answering." };
  const alarm = setTimeout(show, 1000 * seconds, stalled);
  try {
    return await call(name, body);
  } finally {
    clearTimeout(alarm);
  }
}

// Each run has a new secret, which follows from its nonce and the key that an earlier run gave.
async function renewSecret() {
  const nonce = await (await fetch("/nonce")).text();
  const [bytes, hmac] = [new TextEncoder(), { name: "HMAC", hash: "SHA-256" }];
  const signer = await crypto.subtle.importKey("raw", bytes.encode(key), hmac, false, ["sign"]);
  const secret = await crypto.subtle.sign(hmac, signer, bytes.encode(`${location.host} ${nonce}`));
  const digits = Array.from(new Uint8Array(secret), (byte) => byte.toString(16).padStart(2, "0"));
  sessionStorage.setItem("secret", digits.join(""));
}

async function watch() {
  if (key) await renewSecret().catch(() => {}); // the next call says why it failed
  const start = await ask("start");
  key = start.key;
  say("title", start.title);
  await camera.start();
  navigator.wakeLock?.request().catch(() => {});
  for (;;) {
    show(await ask("frame", await camera.frame()));
    await sleep(FRAME_SECONDS);
  }
}

addEventListener("pointerdown", () => audio.resume());
for (;;) {
  try {
    await watch();
  } catch (error) {
    camera.stop();
    const state = error instanceof CameraError ? "camera" : "error";
    const words = [error.message, error.hint].filter(Boolean).map(sentence).join(" ");
    show({ state, advice: error.status === 0 ? STOPPED : words });
    await sleep(RETRY_SECONDS);
  }
}
