// What the console shows. Names are only ever set as text.

import { byId, sentence } from "./api.js";

const MOST_ROWS = 200;

// The buttons beside each member: by label, a function of that member.
export const memberActions = {};

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fill(id, children) {
  byId(id).replaceChildren();
  for (const child of children) byId(id).append(child); // they may be too many for one call
}

export function few(names) {
  const others = names.length > 6 ? ` and ${count(names.length - 5, "other")}` : "";
  return names.slice(0, others ? 5 : 6).join(", ") + others;
}

export function access({ start, until, hours }) {
  return [start && `from ${start}`, until && `until ${until}`, hours && `on ${hours}`].filter(Boolean).join(" ");
}

export const reasons = (error, hint) => [...error.split("\n"), ...(hint ? [sentence(hint)] : [])];

// `actions` gives the function of each button, by its label.
export function notify(tone, title, lines = [], actions = {}, isBusy = false) {
  Object.assign(byId("notice"), { className: tone, hidden: false });
  byId("notice-title").textContent = title;
  fill("notice-lines", lines.map((line) => element("li", {}, line)));
  fill("actions", Object.entries(actions).map(([label, onclick]) => element("button", { onclick }, label)));
  byId("progress").hidden = !isBusy;
  byId("progress").removeAttribute("value");
  byId("notice").scrollIntoView({ block: "nearest" });
}

export const clearNotice = () => void (byId("notice").hidden = true);

export const notifyError = (title, error, actions) => notify("bad", title, reasons(error.message, error.hint), actions);

export function notifyEnrolment(group, { done, error, hint }, actions) {
  const changes = ["added", "updated", "removed"].filter((change) => done?.[change].length);
  const changed = changes.map((change) => `${change} ${few(done[change])}`).join("; ");
  if (error) {
    const title = changed ? `Only partly done in ${group}: ${changed}.` : `Nothing was enrolled in ${group}.`;
    return notify("bad", title, reasons(error, hint), actions);
  }
  const rate = done.rejection_rate;
  const rejected = rate < 0.001 ? "under 0.1%" : `about ${(100 * rate).toFixed(1)}%`;
  const doubts = [
    ...done.warnings.map((each) => `Warning: ${each}`),
    ...done.skipped.map((each) => `Skipped: ${each}`),
    ...Object.entries(done.left_out).map(([name, reason]) => `Left out: ${name}, as ${reason}`),
  ];
  const outlook = [
    `Expect at most 1 stranger in ${Math.round(1 / done.far).toLocaleString("en")} to be accepted` +
      (rate === null ? "." : `, and ${rejected} of members’ photos to be rejected.`),
    ...(done.advice ? [`To lower that, ${done.advice}.`] : []),
  ];
  notify(doubts.length ? "warning" : "good", `${group}: ${changed || "no member changed"}.`, [...doubts, ...outlook], actions);
}

export function notifyRemoval(name, { done, error, hint }) {
  const removed = `Removed ${name} from ${few(Object.keys(done.removed))}`;
  if (error) return notify("bad", `${removed}, but their face is still in.`, reasons(error, hint));
  notify("good", `${removed}.`, [
    `Erased at ${new Date(done.time).toLocaleString()}. Backups are not changed.`,
    `Compared with ${count(done.compared, "remaining member")}: ${done.twins.length || "none"} matched.`,
    ...done.twins.map((note) => `Vouched for as twins: ${note}.`),
    ...done.unchecked.map((group) => `Not compared with ${group}, which uses another network.`),
  ]);
}

export function showGroups(names, chosen) {
  fill("group", [...names.map((name) => new Option(name, name)), new Option("New group…", "")]);
  byId("group").value = chosen;
  byId("new-group").hidden = Boolean(chosen);
}

// A name's letters and digits alone, so that Kofi_Annan is found as Kofi Annan.
const loose = (text) => text.normalize("NFKD").toLowerCase().replace(/[\p{M}\p{P}\p{Z}ʼ´`]/gu, "");

function personRow(person, note, ...buttons) {
  const facts = [count(person.photos, "photo"), access(person)].filter(Boolean).join(", ");
  return element("li", {}, element("bdi", {}, person.name), element("span", { className: "quiet" }, note ?? facts), ...buttons);
}

function memberRow(member) {
  const button = ([label, act]) =>
    element("button", { className: label.toLowerCase(), ariaLabel: `${label} ${member.name}`, onclick: () => act(member) }, label);
  return personRow(member, null, element("div", {}, ...Object.entries(memberActions).map(button)));
}

// `members` is null while they are being read, or if `trouble` keeps them from being read.
export function showMembers(group, members, trouble) {
  const words = byId("search").value.split(/[\s,_]+/).map(loose);
  const found = (members ?? []).filter(({ name }) => words.every((word) => loose(name).includes(word)));
  fill("members", found.slice(0, MOST_ROWS).map(memberRow));
  if (members) byId("badge-field").hidden = !members.some((member) => member.has_badge);
  let [title, note] = [group ? `Members of ${group}` : "Members", "Reading…"];
  if (members) {
    title = group ? `${count(members.length, "member")} in ${group}` : "New group";
    note = found.length > MOST_ROWS ? `Search to see the other ${found.length - MOST_ROWS}.` : "";
    if (!found.length) note = members.length ? "No name matches." : "Nobody is enrolled yet.";
  } else if (trouble) {
    note = ["They cannot be read just now", ...reasons(trouble.message, trouble.hint)].map(sentence).join(" ");
  }
  [byId("count").textContent, byId("more").textContent] = [title, note];
}

// Who is in the chosen files, or null while that is not known.
export function showPreview(listing) {
  const { people = [], unused = [] } = listing ?? {};
  const entering = people.filter((person) => !person.gone);
  const photos = count(entering.reduce((sum, person) => sum + person.photos, 0), "photo");
  byId("selected").textContent = listing ? `${count(entering.length, "member")} in ${photos}:` : "";
  fill("listed", people.map((person) => personRow(person, person.gone && `not let in, as ${person.gone}`)));
  byId("unused").textContent = unused.length ? `Not used: ${unused.join(", ")}` : "";
  byId("reading").hidden = !(listing?.has_two_readings || byId("one-person").checked);
}
