// The header: which event is being marked, and renaming, merging and deleting events.
import { ask, post } from "./api.js";
import { openTab } from "./cards.js";
import { $, control, count, element } from "./dom.js";
import { amend, history, refresh, remember } from "./editing.js";
import { act, eventNames, hasExample, onChange, state } from "./state.js";

/** @param {string} typed */
const existing = (typed) => eventNames().find((name) => name.toLowerCase() === typed.toLowerCase());

/** A known name switches to that event, and any other starts a new one. @param {string} typed */
export async function openEvent(typed) {
  const name = existing(typed) ?? typed;
  if (!existing(typed)) await ask("events/check", { name });
  if (name !== state.event) state.text = control("text").value = "";
  state.event = name;
  await loadExamples();
  const tab = state.tab === "hits" && !hasExample() ? "browse" : state.tab;
  await openTab(tab, 0, !state.file);
}

export async function loadExamples() {
  ({ examples: state.examples } = await ask("marks", { event: state.event }));
}

async function rename() {
  const { event } = state;
  const typed = prompt(`A new name for “${event}”. Another event's name merges the two.`, event)?.trim();
  if (!typed || typed === event) return;
  const other = existing(typed) === event ? undefined : existing(typed);
  if (other && !confirm(`Merge “${event}” into “${other}”?`)) return;
  const name = other ?? typed;
  const edit = await post("events/rename", { event, name, merging: Boolean(other) });
  if (other) remember(edit);
  for (const { add, remove } of other ? [] : [...history.done, ...history.undone]) {
    for (const mark of [...add, ...remove]) if (mark.event === event) mark.event = name;
  }
  state.event = name;
  await refresh();
  await openEvent(name);
}

async function remove() {
  if (!confirm(`Delete “${state.event}” with its marks and examples? Undo brings the marks back.`)) return;
  remember(await ask("events", { event: state.event }, { method: "DELETE" }));
  await refresh();
  await openEvent(state.overview.events.at(-1)?.name ?? state.event);
}

/** @param {{id: number, name: string}} example */
function drawExample({ id, name }) {
  const node = element("button", "", `Example: ${name} ✕`);
  node.title = "Stop using this example. It steers the search, and is not exported.";
  node.onclick = () => act(() => ask(`examples/${id}`, {}, { method: "DELETE" }).then(loadExamples));
  return node;
}

$("rename").onclick = () => act(rename);
$("delete-event").onclick = () => act(remove);
$("event").onfocus = () => control("event").select();
$("event").onchange = () => {
  const name = control("event").value.trim(); // an action that ends first would put the old name back
  act(() => openEvent(name));
};
for (const [id, action] of /** @type {const} */ ([["events", openEvent], ["label", (/** @type {string} */ event) => amend({ event })]])) {
  $(id).onchange = () => {
    const name = control(id).value;
    $(id).blur();
    act(() => action(name));
  };
}

onChange(() => {
  const { name, files, duration } = state.overview;
  const minutes = Math.ceil(duration / 60);
  const length = minutes < 120 ? count(minutes, "minute") : count(Math.round(minutes / 60), "hour");
  $("about").textContent = `${name} · ${count(files, "file")}${minutes ? ` · ${length}` : ""}`;
  for (const [id, title] of [["events", "Other events…"], ["label", "Relabel as…"]]) {
    if (document.activeElement === $(id)) continue;
    const choices = eventNames().map((event, at) => new Option(`${at + 1} ${event}`, event));
    $(id).replaceChildren(Object.assign(new Option(title, ""), { hidden: true }), ...choices);
    $(id).hidden = choices.length < 2;
  }
  if (document.activeElement !== $("event")) control("event").value = state.event;
  $("examples").replaceChildren(...state.examples.map(drawExample));
  control("export").disabled = !state.overview.events.some((event) => event.right + event.wrong + event.checked);
});
