// What the console shows. Names are only ever set as text.

import { byId, sentence } from "./api.js";

const MOST_ROWS = 200;

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function few(names) {
  const others = names.length > 6 ? ` and ${count(names.length - 5, "other")}` : "";
  return names.slice(0, others ? 5 : 6).join(", ") + others;
}

export function notify(tone, title, lines = []) {
  Object.assign(byId("notice"), { className: tone, hidden: false });
  byId("notice-title").textContent = title;
  byId("notice-lines").replaceChildren();
  for (const line of lines) byId("notice-lines").append(element("li", {}, line));
  byId("progress").hidden = byId("skip-bad").hidden = true;
  byId("notice").scrollIntoView({ block: "nearest" });
}

export function notifyError(title, error) {
  notify("bad", title, [...error.message.split("\n"), ...(error.hint ? [sentence(error.hint)] : [])]);
}

export function notifyEnrolment(result, skipped) {
  const changes = ["added", "updated"].filter((change) => result[change].length);
  const title = changes.map((change) => sentence(`${change} ${few(result[change])}`)).join(" ");
  const rate = result.rejection_rate;
  const rejected = rate < 0.001 ? "under 0.1%" : `about ${(100 * rate).toFixed(1)}%`;
  const doubts = [...result.warnings.map((each) => `Warning: ${each}`), ...skipped.map((each) => `Skipped: ${each}`)];
  notify(doubts.length ? "warning" : "good", title || "No member changed.", [
    ...doubts,
    `Expect at most 1 stranger in ${Math.round(1 / result.far).toLocaleString("en")} to be accepted, ` +
      `and ${rejected} of members’ photos to be rejected.`,
    ...(result.advice ? [`To lower that, ${result.advice}.`] : []),
  ]);
}

export function showGroups(names, chosen) {
  byId("group").replaceChildren(...names.map((name) => new Option(name, name)), new Option("New group…", ""));
  byId("group").value = names.includes(chosen) ? chosen : (names[0] ?? "");
}

export function showMembers(members, onRemove) {
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const wanted = plain(byId("search").value.trim());
  const found = members.filter(([name]) => plain(name).includes(wanted));
  const row = ([name, photos]) =>
    element(
      "li",
      {},
      element("bdi", {}, name),
      element("span", { className: "quiet" }, count(photos, "photo")),
      element("button", { ariaLabel: `Remove ${name}`, onclick: () => onRemove(name) }, "Remove"),
    );
  byId("count").textContent = count(members.length, "member");
  byId("members").replaceChildren(...found.slice(0, MOST_ROWS).map(row));
  const more = found.length > MOST_ROWS ? `Search to see the other ${found.length - MOST_ROWS}.` : "";
  const none = members.length ? "No name matches." : "Nobody is enrolled yet.";
  byId("more").textContent = found.length ? more : none;
}
