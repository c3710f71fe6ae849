import { byId, call, Failure, sentence, sleep } from "./api.js";
import { Camera } from "./camera.js";
import { Selection } from "./selection.js";
import { count, few, notify, notifyEnrolment, notifyError, showGroups, showMembers } from "./view.js";

const POSES = ["Look straight at the camera", "Turn a little to one side", "Now a little to the other"];
const POSE_SECONDS = 1.2;
const TRIES_A_POSE = 5;
// One for each core and one on its way, within a browser's six connections to a host.
const PHOTOS_AT_ONCE = Math.min(navigator.hardwareConcurrency + 1, 6);
const NOT_ENROLLED = "Nothing was enrolled.";

const camera = new Camera(byId("video"));
const selection = new Selection();
let members = [];

// One job at a time, with the group held still under it.
async function run(failure, job) {
  if (byId("controls").disabled) return;
  const focused = document.activeElement;
  const busy = (is) => (byId("controls").disabled = byId("groups").disabled = byId("skip-bad").disabled = is);
  busy(true);
  try {
    await job();
  } catch (error) {
    // A change whose answer was lost may have been made.
    notifyError([0, 500, 503].includes(error.status) ? "That could not be completed." : failure, error);
  } finally {
    busy(false);
    if (document.activeElement === document.body) focused.focus({ preventScroll: true });
  }
}

function group() {
  const name = byId("group").value || byId("new-group").value.trim();
  if (!name) throw new Failure("The new group has no name.", "type one at the top of the page");
  return name;
}

async function refresh(chosen) {
  showGroups((await call("groups", {})).map((each) => each.name), chosen);
  await listMembers();
}

async function listMembers() {
  const name = byId("group").value;
  byId("new-group").hidden = Boolean(name);
  members = [];
  byId("members").replaceChildren();
  byId("count").textContent = "Members";
  byId("more").textContent = "";
  if (name) members = await call("members", { group: name });
  showMembers(members, askToRemove);
}

async function enrol(name, people, skipped = []) {
  const result = await call("enrol", { group: name, people, replace: byId("replace").checked });
  byId("replace").checked = false;
  // Whatever becomes of the list, the enrolment is done, and its warnings must be seen.
  await refresh(result.group).catch(() => (byId("more").textContent = "Reload to see the members."));
  notifyEnrolment(result, skipped);
}

function askToRemove(name) {
  byId("leaver").textContent = name;
  byId("everywhere").checked = false;
  byId("remove").onclick = () => {
    byId("removal").close();
    run("The removal failed.", async () => {
      const groups = await call("remove", { group: group(), name, everywhere: byId("everywhere").checked });
      notify("good", `Removed ${name} from ${few(groups)}.`);
      await listMembers().catch((error) => notifyError(`Removed ${name}, but the list cannot be read.`, error));
      byId("count").focus({ preventScroll: true });
    });
  };
  byId("removal").showModal();
}

async function takePhoto(name, pose) {
  let answer = {};
  for (let tries = 0; tries < TRIES_A_POSE; tries++) {
    byId("pose").textContent = answer.error ? sentence(answer.error) : pose;
    await sleep(POSE_SECONDS);
    answer = await call("describe", await camera.frame(), { group: name });
    if (answer.descriptor) return answer.descriptor;
  }
  throw new Failure(answer.error, answer.hint);
}

async function enrolSitter() {
  const name = group();
  const descriptors = [];
  try {
    await camera.start();
    for (const [index, pose] of POSES.entries()) {
      descriptors.push(await takePhoto(name, `${pose} (${index + 1} of ${POSES.length})`));
    }
  } finally {
    byId("pose").textContent = "";
  }
  await enrol(name, [[byId("name").value, descriptors]]);
  byId("name").value = "";
}

function showCamera(isOn) {
  byId("sitting").hidden = !isOn;
  byId("start-camera").hidden = isOn;
  if (!isOn) camera.stop();
}

function select(add) {
  return run("These files cannot be used.", async () => {
    byId("notice").hidden = true;
    await add();
    byId("selection").hidden = false;
    byId("selected").textContent = "";
    const listed = await selection.members();
    const photos = count(listed.reduce((sum, each) => sum + each.photos.length, 0), "photo");
    const names = few(listed.map((each) => each.name));
    byId("selected").textContent = `${count(listed.length, "member")} in ${photos}: ${names}`;
  });
}

function clearSelection() {
  selection.clear();
  byId("selection").hidden = byId("skip-bad").hidden = true;
}

async function enrolSelection() {
  const [name, listed] = [group(), await selection.members()];
  const [people, errors] = [[], []];
  notify("", "Reading the photos…");
  const answers = await describeFiles(name, listed.flatMap((member) => member.photos));
  for (const member of listed) {
    const descriptors = [];
    errors.push(...member.errors);
    for (const answer of member.photos.map((file) => answers.get(file))) {
      if (answer.descriptor) descriptors.push(answer.descriptor);
      else errors.push(answer.error);
    }
    if (descriptors.length) people.push([member.name, descriptors]);
  }
  const finish = () => enrol(name, people, errors).then(clearSelection);
  if (!errors.length) return finish();
  notify("bad", NOT_ENROLLED, errors);
  Object.assign(byId("skip-bad"), {
    hidden: !people.length,
    textContent: `Skip these, and enrol ${count(people.length, "member")} in ${name}`,
    onclick: () => run(NOT_ENROLLED, finish),
  });
}

async function describeFiles(name, files) {
  const answers = new Map();
  Object.assign(byId("progress"), { hidden: false, value: 0, max: files.length });
  async function work() {
    for (let file; (file = files.pop()); byId("progress").value++) answers.set(file, await describeFile(name, file));
  }
  // After one failure, no more are sent.
  await Promise.all(Array.from({ length: PHOTOS_AT_ONCE }, work)).finally(() => (files.length = 0));
  return answers;
}

async function describeFile(name, file) {
  try {
    await selection.get(file).slice(0, 1).arrayBuffer(); // or fetch would blame the network
  } catch {
    return { error: `${file} cannot be read, or has changed since it was chosen` };
  }
  return call("describe", selection.get(file), { group: name, file });
}

byId("group").onchange = () => run("The members cannot be listed.", listMembers);
byId("search").oninput = () => showMembers(members, askToRemove);
byId("cancel").onclick = () => byId("removal").close();
byId("start-camera").onclick = async () => {
  await run("No camera.", () => camera.start().then(() => showCamera(true)));
  byId("name").focus();
};
byId("stop-camera").onclick = () => showCamera(false);
byId("sitting").onsubmit = (event) => {
  event.preventDefault();
  run(NOT_ENROLLED, enrolSitter);
};
for (const id of ["files", "folder"]) {
  byId(`choose-${id}`).onclick = () => byId(id).click();
  byId(id).onchange = () => select(() => selection.addFiles(byId(id).files)).then(() => (byId(id).value = ""));
}
byId("clear-files").onclick = clearSelection;
byId("enrol-files").onclick = () => run(NOT_ENROLLED, enrolSelection);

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
  if (items.length) select(() => selection.addDropped(items));
});

run("The groups cannot be listed.", refresh);
