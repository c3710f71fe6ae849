// The console's entry: choosing a group, and what can be done to one member.

import { byId, call } from "./api.js";
import "./enrolling.js";
import { change, choose, redraw, refresh, run } from "./group.js";
import { access, clearNotice, memberActions, notify, notifyRemoval } from "./view.js";

function open(dialog, { name, group }) {
  byId(dialog).querySelector(".who").textContent = name;
  byId(dialog).querySelector(".where").textContent = group;
  byId(dialog).showModal();
}

function remove({ name, group }, everywhere) {
  const scope = everywhere ? "every group" : group;
  return run(`${name} was not removed from ${scope}.`, async () => {
    try {
      const outcome = await change("remove", { group, name, everywhere }, {
        doing: `removing ${name} from ${scope}`,
        check: (members) => `${name} is ${members.includes(name) ? "still" : "no longer"} in ${group}.`,
        again: () => remove({ name, group }, everywhere),
      });
      if (outcome) notifyRemoval(name, outcome);
    } catch (error) {
      if (error.status !== 404) throw error;
      notify("", `There was no ${name} left to remove from ${scope}.`, [error.message]);
    }
    byId("count").focus({ preventScroll: true });
  });
}

function reschedule({ name, group }, limits) {
  return run(`The dates and hours of ${name} in ${group} were not changed.`, async () => {
    const outcome = await change("schedule", { group, name, ...limits }, {
      doing: `saving the dates and hours of ${name} in ${group}`,
      check: () => "The list shows what holds now.",
      again: () => reschedule({ name, group }, limits),
    });
    if (outcome) notify("good", `${name} may come into ${group} ${access(outcome.done) || "at any time"}.`);
  });
}

memberActions.Explain = (member) => {
  const { name, group } = member;
  byId("rejected").value = "";
  byId("rejected").onchange = () => {
    const [photo] = byId("rejected").files;
    byId("rejection").close();
    run(`${photo.name} cannot be compared with ${name} in ${group}.`, async () => {
      notify("", `Comparing ${photo.name} with ${name} in ${group}…`, [], {}, true);
      const { accepted, summary, advice } = await call("explain", photo, { group, name, file: photo.name });
      const title = `${group} ${accepted ? "accepts" : "does not accept"} ${photo.name} as ${name}.`;
      notify(accepted ? "good" : "warning", title, [summary, ...advice]);
    });
  };
  open("rejection", member);
};

memberActions.Hours = (member) => {
  const form = byId("limits");
  for (const field of ["start", "until", "hours"]) form[field].value = member[field] ?? "";
  byId("zone").textContent = member.time_zone ?? "this machine";
  form.onsubmit = (event) => {
    event.preventDefault();
    byId("schedule").close();
    reschedule(member, Object.fromEntries(new FormData(form)));
  };
  open("schedule", member);
};

memberActions.Remove = (member) => {
  byId("everywhere").checked = false;
  byId("remove").onclick = () => {
    byId("removal").close();
    remove(member, byId("everywhere").checked);
  };
  open("removal", member);
};

for (const button of document.querySelectorAll("dialog .close")) button.onclick = () => button.closest("dialog").close();
byId("choose-rejected").onclick = () => byId("rejected").click();
byId("group").onchange = () => choose(byId("group").value);
byId("new-group").oninput = clearNotice;
byId("new-group").onchange = refresh; // it may be the name of a group that exists
byId("search").oninput = redraw;

refresh();
