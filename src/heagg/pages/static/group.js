// The chosen group and its members, and the jobs that change them.

import { byId, call, Failure, sentence } from "./api.js";
import { clearNotice, notify, notifyError, reasons, showGroups, showMembers } from "./view.js";

const RETRY_SECONDS = 2;

let chosen = sessionStorage.getItem("group"); // "" for a new one, and null until any is chosen
let members = null; // while they are not known
let trouble = null; // why they are not
let reading = 0;
let afterReading = null;

export function group() {
  const name = chosen || byId("new-group").value.trim();
  if (!name) throw new Failure("The new group has no name.", "type one at the top of the page");
  return name;
}

export const redraw = () => showMembers(chosen, members, trouble);

export function choose(name) {
  [chosen, afterReading] = [name, null];
  sessionStorage.setItem("group", name);
  byId("new-group").value = byId("search").value = "";
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  clearNotice();
  return refresh();
}

// Reads the groups and the members, and goes on trying through an outage.
export async function refresh() {
  const mine = ++reading;
  members = null;
  redraw();
  try {
    const names = await call("groups", {});
    const wanted = (chosen || byId("new-group").value.trim()).normalize().toLowerCase();
    const meant = names.includes(chosen) ? chosen : names.find((each) => each.toLowerCase() === wanted);
    const name = meant ?? (chosen === null ? names[0] : "") ?? "";
    const roster = name ? await call("members", { group: name }) : [];
    if (mine !== reading) return;
    [chosen, members, trouble] = [name, roster, null];
    if (name) sessionStorage.setItem("group", name);
    showGroups(names, name);
    afterReading?.();
    afterReading = null;
  } catch (error) {
    if (mine !== reading) return;
    trouble = error;
    if (error.status !== 401) setTimeout(() => mine === reading && refresh(), 1000 * RETRY_SECONDS);
  }
  redraw();
}

// One job at a time, with the group held still under it. `failure` is the title of an error.
export async function run(failure, job) {
  if (byId("controls").disabled) return;
  const focused = document.activeElement;
  const busy = (is) => (byId("controls").disabled = byId("groups").disabled = is);
  busy(true);
  afterReading = null;
  clearNotice();
  try {
    await job();
  } catch (error) {
    notifyError(failure, error, isOutage(error) ? { "Try again": () => run(failure, job) } : {});
  } finally {
    busy(false);
    if (document.activeElement === document.body) focused.focus({ preventScroll: true });
  }
}

const isOutage = (error) => [0, 500, 503].includes(error.status);

// Sends a change, and reads the members again whatever became of it. It gives the outcome, or null
// if that is unknown. `check` then says what the members show, once they can be read.
export async function change(name, request, { doing, check, again }) {
  notify("", `${sentence(doing).slice(0, -1)}…`, [], {}, true);
  const watch = setInterval(showProgress, 500);
  let outcome;
  try {
    outcome = await call(name, request);
  } catch (error) {
    // heagg itself reports a change that the store may have made. Without its answer, any may be.
    if (![0, 500].includes(error.status)) throw error;
    outcome = { is_unknown: true, error: error.message, hint: error.hint };
  } finally {
    clearInterval(watch);
    await refresh();
  }
  if (!outcome.is_unknown) return outcome;
  const tell = (...lines) =>
    notify("warning", `No answer came while ${doing}.`, [...reasons(outcome.error, outcome.hint), ...lines], { "Try again": again });
  afterReading = () => tell(`The members have been read again. ${check(members.map((each) => each.name))}`);
  if (members) afterReading();
  else tell("It may or may not have been saved. This page will look when it can.");
  return null;
}

async function showProgress() {
  const [value, max] = await call("progress").catch(() => []);
  if (max) Object.assign(byId("progress"), { max, value });
}
