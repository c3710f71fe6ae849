// Enrolling people, with the camera or from files.

import { byId, call, Failure, sentence, sleep } from "./api.js";
import { Camera } from "./camera.js";
import { change, group, run } from "./group.js";
import { Selection } from "./selection.js";
import { clearNotice, count, few, notify, notifyEnrolment, showPreview } from "./view.js";

const POSES = ["Look straight at the camera", "Turn a little to one side", "Now a little to the other"];
const POSE_SECONDS = 1.2;
const TRIES_A_POSE = 5;
// One for each core and one on its way, within a browser's six connections to a host.
const PHOTOS_AT_ONCE = Math.min(navigator.hardwareConcurrency + 1, 6);

const camera = new Camera(byId("video"));
const selection = new Selection();

function enrolling(job) {
  const name = byId("group").value || byId("new-group").value.trim();
  return run(name ? `Nothing was enrolled in ${name}.` : "Nothing was enrolled.", job);
}

function options() {
  if (byId("until").validity.badInput) throw new Failure("The last day is incomplete.", "finish it, or clear it");
  return {
    group: group(),
    until: byId("until").value || null,
    hours: byId("hours").value.trim() || null,
    replace: byId("replace").checked,
  };
}

// `names` are those of the people to be added. `tidy` is called once they are in.
async function enrol(asked, names, tidy) {
  const again = (more) => () => enrolling(() => enrol({ ...asked, ...more }, names, tidy));
  const outcome = await change("enrol", asked, {
    doing: `enrolling ${count(names.length, "member")} in ${asked.group}`,
    check: (members) => `${asked.group} has ${new Set(names).intersection(new Set(members)).size} of those ${names.length}.`,
    again: again({}),
  });
  if (!outcome) return;
  const { can_skip, suspects, kept_out } = outcome;
  const actions = {};
  if (can_skip) actions[`Skip these, and enrol the rest in ${asked.group}`] = again({ skip_bad: true });
  if (suspects.length) actions["These photos are right, as with twins"] = again({ vouch: [...(asked.vouch ?? []), ...suspects] });
  if (kept_out.length) actions[`Let ${few(kept_out)} back into ${asked.group}`] = again({ readmit: kept_out });
  notifyEnrolment(asked.group, outcome, actions);
  if (outcome.error) return;
  tidy();
  [byId("replace").checked, byId("until").value, byId("hours").value] = [false, "", ""];
}

async function takePhoto(name, pose) {
  let answer = {};
  for (let tries = 0; tries < TRIES_A_POSE; tries++) {
    byId("pose").textContent = answer.error ? sentence(answer.error) : pose;
    await sleep(POSE_SECONDS);
    answer = await call("describe", await camera.frame(), { group: name });
    if (answer.descriptor) return answer;
  }
  throw new Failure(answer.error, answer.hint);
}

async function enrolSitter() {
  const [asked, who, photos] = [options(), byId("name").value.trim(), {}];
  try {
    await camera.start();
    for (const [index, pose] of POSES.entries()) {
      photos[`photo ${index + 1}`] = await takePhoto(asked.group, `${pose} (${index + 1} of ${POSES.length})`);
    }
  } finally {
    byId("pose").textContent = "";
  }
  const badge = byId("badge-field").hidden ? "" : byId("badge").value.trim();
  await enrol({ ...asked, who, photos, badge }, [who], () => byId("sitting").reset());
}

function showCamera(isOn) {
  byId("sitting").hidden = !isOn;
  byId("start-camera").hidden = isOn;
  if (!isOn) camera.stop();
}

async function preview() {
  const drop = { ...(await selection.outline()), folder_is_person: byId("one-person").checked };
  const listing = await call("listing", drop);
  showPreview(listing);
  return [drop, listing.people];
}

function select(add) {
  return run("These files cannot be used.", async () => {
    const replaced = (await add()) ?? [];
    byId("selection").hidden = false;
    showPreview(null);
    await preview();
    if (replaced.length) notify("", `Replaced the ${few(replaced)} that you chose before.`);
  });
}

function clearSelection() {
  selection.clear();
  byId("selection").hidden = true;
  byId("one-person").checked = false;
  showPreview(null);
}

async function enrolSelection() {
  const asked = options();
  const [who, people] = await preview();
  notify("", `Reading the photos for ${asked.group}…`, [], {}, true);
  const photos = await describeFiles(asked.group, [...new Set(people.flatMap((person) => person.files))]);
  const names = people.filter((person) => !person.gone).map((person) => person.name);
  await enrol({ ...asked, who, photos }, names, clearSelection);
}

async function describeFiles(name, files) {
  const answers = new Map();
  Object.assign(byId("progress"), { value: 0, max: files.length || 1 });
  async function work() {
    for (let file; (file = files.pop()); byId("progress").value++) answers.set(file, await describeFile(name, file));
  }
  // After one failure, no more are sent.
  await Promise.all(Array.from({ length: PHOTOS_AT_ONCE }, work)).finally(() => (files.length = 0));
  return Object.fromEntries(answers);
}

async function describeFile(name, file) {
  try {
    await selection.get(file).slice(0, 1).arrayBuffer(); // or fetch would blame the network
  } catch {
    return { error: `${file} cannot be read, or has changed since it was chosen` };
  }
  return call("describe", selection.get(file), { group: name, file });
}

byId("start-camera").onclick = async () => {
  await run("No camera.", () => camera.start().then(() => showCamera(true)));
  byId("name").focus();
};
byId("stop-camera").onclick = () => showCamera(false);
byId("sitting").onsubmit = (event) => {
  event.preventDefault();
  enrolling(enrolSitter);
};
for (const id of ["files", "folder"]) {
  byId(`choose-${id}`).onclick = () => byId(id).click();
  byId(id).onchange = () => select(() => selection.addFiles(byId(id).files)).then(() => (byId(id).value = ""));
}
byId("one-person").onchange = () => select(() => null);
byId("enrol-files").onclick = () => enrolling(enrolSelection);
byId("clear-files").onclick = () => {
  clearSelection();
  clearNotice();
};

// Anywhere on the page, since a browser would leave it to show a file that missed the box.
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const items = [...event.dataTransfer.items].filter((item) => item.webkitGetAsEntry());
  if (items.length && !document.querySelector("dialog[open]")) select(() => selection.addDropped(items));
});
