// Ties keys and buttons to actions, and starts the page.
import { ask, download } from "./api.js";
import { TABS, choose, listed, openTab } from "./cards.js";
import { $, clamp, control } from "./dom.js";
import { amend, erase, history, nudge, redo, refresh, undo } from "./editing.js";
import { loadExamples, openEvent } from "./events.js";
import "./gestures.js";
import { checkStretch, judge, jump, revisit } from "./judging.js";
import { zoom } from "./layout.js";
import * as player from "./player.js";
import { act, eventNames, hasExample, onChange, state } from "./state.js";
import { loadTraining, train } from "./training.js";
import { followPlayhead } from "./viewer.js";

const NUDGE = 0.1; // of the selection
const STEP = 0.01; // of the view
let anchor = 0;

/** @param {1 | -1} way */
function step(way) {
  player.seek(clamp(state.time + way * STEP * (state.view.end - state.view.start), 0, state.file?.duration ?? 0));
  followPlayhead();
}

function selectFromAnchor() {
  if (anchor !== state.time) state.selection = { start: Math.min(anchor, state.time), end: Math.max(anchor, state.time) };
}

/** @param {number} start @param {number} end */
async function adjust(start, end) {
  await nudge(start, end);
  player.seek(state.selection.start);
}

const columns = () => getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
const inView = () => clamp(state.time, state.view.start, state.view.end);

/** @type {Record<string, () => unknown>} */
const KEYS = {
  y: () => judge("right"),
  n: () => judge("wrong"),
  c: checkStretch,
  u: () => revisit(undo),
  "shift u": () => revisit(redo),
  delete: erase,
  backspace: erase,
  k: () => jump(1),
  j: () => jump(-1),
  i: () => (anchor = state.time),
  o: selectFromAnchor,
  r: () => openTab("hits"),
  t: () => train(true),
  " ": player.toggle,
};
/** These go on while they are held. @type {Record<string, () => unknown>} */
const REPEATING = {
  arrowright: () => choose(state.chosen + 1),
  arrowleft: () => choose(state.chosen - 1),
  arrowdown: () => choose(state.chosen + columns()),
  arrowup: () => choose(state.chosen - columns()),
  "shift arrowright": () => adjust(NUDGE, 0),
  "shift arrowleft": () => adjust(-NUDGE, 0),
  "shift arrowup": () => adjust(0, NUDGE),
  "shift arrowdown": () => adjust(0, -NUDGE),
  ",": () => step(-1),
  ".": () => step(1),
  "+": () => zoom(0.5, inView()),
  "=": () => zoom(0.5, inView()),
  "-": () => zoom(2, inView()),
  0: () => zoom(1e12, inView()),
};
for (let number = 1; number <= 9; number += 1) KEYS[number] = () => eventNames()[number - 1] && amend({ event: eventNames()[number - 1] });

const BUTTONS = {
  right: KEYS.y,
  wrong: KEYS.n,
  check: KEYS.c,
  erase,
  undo: KEYS.u,
  redo: KEYS["shift u"],
  next: KEYS.k,
  rank: KEYS.r,
  export: () => download("marks.csv"),
  more: () => openTab(state.tab, listed.page + 1),
  ...Object.fromEntries(TABS.map((tab) => [`tab-${tab}`, () => openTab(tab, 0, tab !== "train")])),
};
// A verdict moves on, so the second half of a double click would judge what no one has seen.
for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = (click) => click.detail < 2 && act(action);
for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["whole", "0"]]) $(id).onclick = () => act(REPEATING[key]);
$("play").onclick = () => act(player.toggle);
$("speed").onchange = () => {
  $("speed").blur();
  player.changeSpeed();
};

// After a click, keys go back to the page; someone who tabbed to a button keeps their place.
addEventListener("click", ({ detail, target }) => detail && /** @type {HTMLElement | null} */ (/** @type {Element} */ (target).closest("button, video"))?.blur());
addEventListener("keydown", (press) => {
  const target = /** @type {HTMLElement} */ (press.target);
  const isCommand = press.ctrlKey || press.metaKey;
  const key = isCommand ? (press.key.toLowerCase() === "z" ? "u" : "") : press.key.toLowerCase();
  if (target.matches("input")) return void (key === "enter" && target.blur());
  const isTheirs = target.matches("select") || (key === " " && target.matches("button, video, summary")) || (key.startsWith("arrow") && target.matches("video"));
  const name = press.shiftKey && `shift ${key}` in { ...KEYS, ...REPEATING } ? `shift ${key}` : key;
  if (isTheirs || press.altKey || !(KEYS[name] ?? REPEATING[name])) return;
  press.preventDefault();
  if (!press.repeat || REPEATING[name]) act(KEYS[name] ?? REPEATING[name]);
});

let typing = 0;
$("filter").oninput = () => {
  clearTimeout(typing);
  // A late listing would undo whatever the user has chosen since.
  const relist = () => state.tab === "browse" && listed.filter !== control("filter").value && openTab("browse");
  typing = setTimeout(() => act(relist), 200);
};
$("text").onchange = () => {
  const text = control("text").value.trim();
  act(async () => {
    state.text = text;
    await openTab(hasExample() ? "hits" : "browse").catch((refusal) => {
      state.text = "";
      throw refusal;
    });
  });
};
$("choose").onclick = () => $("upload").click();
$("upload").onchange = () => {
  const [file] = control("upload").files ?? [];
  control("upload").value = "";
  act(async () => {
    $("hint").textContent = `Reading ${file.name}…`;
    await ask("examples", { event: state.event, name: file.name }, { method: "POST", body: file });
    await loadExamples();
    await openTab("hits");
  });
};

onChange(() => {
  $("right-text").textContent = state.tab === "browse" && !state.selection.segment ? "Find more like this" : "✓ Right";
  control("erase").disabled = control("label").disabled = !state.selection.mark;
  control("undo").disabled = !history.done.length;
  control("redo").disabled = !history.undone.length;
  $("next").hidden = !state.training?.known.length;
});

/** Follows the training, and what other tabs do to the marks. */
async function poll() {
  await act(async () => {
    if (document.hidden) return;
    await loadTraining();
    if ((await ask("overview")).revision !== state.overview.revision) await refresh();
  }, true);
  setTimeout(poll, state.training?.stage === "idle" ? 1000 : 250);
}

act(async () => {
  await Promise.all([refresh(), loadTraining()]);
  state.event = state.overview.events.at(-1)?.name ?? state.training?.known[0] ?? "event 1";
  await loadExamples();
  state.tab = state.training?.known.length ? "browse" : state.overview.events.length && hasExample() ? "marks" : "browse";
  await openEvent(state.event);
}).then(poll);
