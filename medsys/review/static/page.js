// The loop: pick an example, mark hits, rank again, export.
"use strict";

const HITS_PER_ROUND = 12;
const ENOUGH_MARKS = 5;
const state = {
  event: "",
  events: [],
  tab: "browse",
  filter: "", // the text that the browsed cards match
  cards: [],
  chosen: 0,
  page: 0,
  marks: new Map(), // this event's marks, by keyOf
  examples: [],
  history: [], // for undo: [card, what was said of it before]
};

const keyOf = (card) => `${card.file} ${card.start} ${card.end}`;
const said = (card) => state.marks.get(keyOf(card))?.present ?? null;
const tally = (present) => [...state.marks.values()].filter((m) => m.present === present).length;
const hasExample = () => tally(true) + state.examples.length > 0;

// Actions run one after another, so that quick keys each mark the card that they were meant for.
let queue = Promise.resolve();
function act(action) {
  queue = queue.then(async () => {
    $("notice").hidden = true;
    document.body.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      $("notice").textContent = `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
      $("notice").hidden = false;
    }
    document.body.ariaBusy = "false";
    drawFrame();
  });
}

async function loadMarks() {
  const [overview, marked] = await Promise.all([ask("overview"), ask("marks", { event: state.event })]);
  state.events = overview.events;
  state.examples = marked.examples;
  state.marks = new Map(marked.cards.map((card) => [keyOf(card), card]));
  const minutes = Math.ceil(overview.duration / 60);
  const rounded = minutes < 120 ? count(minutes, "minute") : count(Math.round(minutes / 60), "hour");
  const length = minutes ? ` · ${rounded}` : "";
  $("about").textContent = `${overview.name} · ${count(overview.files, "file")}${length}`;
}

async function openEvent(name) {
  const taken = new Set(state.events.map((event) => event.name.toLowerCase()));
  let number = state.events.length + 1;
  while (taken.has(`event ${number}`)) number += 1;
  Object.assign(state, { event: name ?? `event ${number}`, history: [] });
  await loadMarks();
  await openTab(hasExample() ? "hits" : "browse");
}

async function openTab(tab, page = 0) {
  let found = { cards: [...state.marks.values()] };
  if (tab === "browse") {
    state.filter = $("filter").value;
    found = await ask("browse", { text: state.filter, page });
  }
  if (tab === "hits") found = await ask("hits", { event: state.event, top: HITS_PER_ROUND });
  const kept = page ? state.cards : [];
  Object.assign(state, { tab, page, cards: [...kept, ...found.cards] });
  $("more").hidden = !found.more;
  $("left-out").hidden = !found.note;
  $("left-out").textContent = `${found.note}.`;
  $("cards").replaceChildren(...state.cards.map(drawCard));
  if (!page) scrollTo(0, 0);
  choose(kept.length, { play: tab === "hits", scroll: false });
}

function choose(place, { play = true, scroll = true } = {}) {
  state.chosen = Math.max(0, Math.min(place, state.cards.length - 1));
  player.show(state.cards[state.chosen], { play });
  if (scroll) $("cards").children[state.chosen]?.scrollIntoView({ block: "nearest" });
}

async function save(card, present) {
  const { file, start, end } = card;
  const body = JSON.stringify({ event: state.event, file, start, end, present });
  await ask("marks", {}, { method: "POST", body, headers: { "Content-Type": "application/json" } });
  await loadMarks();
}

async function mark(present) {
  const card = state.cards[state.chosen];
  if (!card) return;
  const before = said(card);
  await save(card, present);
  state.history.push([card, before]);
  if (state.tab === "browse" && present) return openTab("hits");
  if (state.tab !== "hits") return choose(state.chosen + 1);
  const open = state.cards.flatMap((other, place) => (said(other) === null ? [place] : []));
  if (!open.length) return openTab("hits");
  choose(open.find((place) => place > state.chosen) ?? open[0]);
}

// Clears the chosen card's mark if it has one, and else takes back the latest mark.
async function undo() {
  const chosen = state.cards[state.chosen];
  const [card, before] = chosen && said(chosen) !== null ? [chosen, null] : (state.history.pop() ?? []);
  if (!card) return;
  await save(card, before);
  state.history = state.history.filter(([other]) => keyOf(other) !== keyOf(card));
  if (state.tab === "hits" && !hasExample()) return openTab("browse");
  if (!state.cards.some((other) => keyOf(other) === keyOf(card))) {
    state.cards.unshift(card);
    $("cards").prepend(drawCard(card));
  }
  choose(state.cards.findIndex((other) => keyOf(other) === keyOf(card)));
}

function moveWithinFile() {
  const old = state.cards[state.chosen];
  const start = $("position").valueAsNumber;
  const card = { ...old, start, end: start + old.end - old.start, score: undefined };
  state.cards[state.chosen] = card;
  $("cards").children[state.chosen].replaceWith(drawCard(card));
  choose(state.chosen);
}

async function rename(name) {
  await ask("rename", { event: state.event, name }, { method: "POST" });
  state.event = name;
  await loadMarks();
}

async function addExample(file) {
  $("hint").textContent = `Reading ${file.name}…`;
  await ask("examples", { event: state.event, name: file.name }, { method: "POST", body: file });
  await loadMarks();
  await openTab("hits");
}

async function exportMarks() {
  await openTab("marks");
  const answer = await fetch(address("marks.csv"));
  if (!answer.ok) throw new Error((await answer.json()).detail); // a download would fail unexplained
  Object.assign(document.createElement("a"), { href: address("marks.csv"), download: "" }).click();
}

function drawCard(card) {
  const picture = Object.assign(new Image(), { loading: "lazy", fetchPriority: "low", alt: "" });
  picture.src = mediaAddress(card, "thumbnail");
  picture.onerror = () => picture.replaceWith(element("span", "absent", "No picture"));
  const score = card.score === undefined ? "" : `score ${card.score.toFixed(2)}`;
  const facts = element("span", "facts", element("span", "", span(card)), element("span", "", score));
  const parts = [picture, element("span", "badge"), element("span", "name", card.name), facts];
  const node = element("button", `card ${card.kind}`, ...parts);
  node.title = `${card.folder}/${card.name}`;
  node.onclick = () => act(() => choose(state.cards.indexOf(card)));
  return node;
}

function drawExample({ id, name }) {
  const node = element("button", "", `Example: ${name} ✕`);
  node.title = "Stop using this example. It steers the search, and is not exported.";
  node.onclick = () => act(() => ask(`examples/${id}`, {}, { method: "DELETE" }).then(loadMarks));
  return node;
}

function hint() {
  const [right, wrong] = [tally(true), tally(false)];
  if (state.tab === "browse") {
    if (!state.cards.length) return state.filter ? "No file has that in its name." : "No indexed file is at hand.";
    return "Choose a moment that shows what you are after, and press “Find more like this”.";
  }
  if (state.tab === "hits") {
    if (!hasExample()) return "Pick an example in step 1 first.";
    if (!state.cards.length) return "Nothing unmarked is left that compares with your examples.";
    if (right >= ENOUGH_MARKS && wrong >= ENOUGH_MARKS) return "That is enough to train a detector in step 3. More marks make it better.";
    return "Mark each hit right or wrong. When all are marked, better ones follow.";
  }
  if ([...state.marks.values()].some((mark) => mark.outdated)) {
    return "Some files changed after you marked them. Index them, and mark those moments again to have them exported.";
  }
  if (right < ENOUGH_MARKS) return "A detector needs five or more right marks, and as many wrong. Then export, and run:";
  if (wrong < ENOUGH_MARKS) return "A detector needs wrong marks too: mark five or more ordinary moments in step 1. Then export, and run:";
  return "Name the event at the top, export your marks, and train a detector:";
}

function drawFrame() {
  for (const tab of ["browse", "hits", "marks"]) $(`tab-${tab}`).ariaCurrent = String(tab === state.tab);
  for (const node of document.querySelectorAll("[data-tab]")) node.hidden = node.dataset.tab !== state.tab;
  state.cards.forEach((card, place) => {
    const [node, mark] = [$("cards").children[place], state.marks.get(keyOf(card))];
    node.ariaCurrent = String(place === state.chosen);
    node.dataset.mark = !mark ? "" : mark.outdated ? "changed" : mark.present ? "right" : "wrong";
    node.querySelector(".badge").textContent = node.dataset.mark;
  });
  const choices = state.events.filter(({ name }) => name !== state.event);
  $("events").replaceChildren(
    Object.assign(new Option("Other events…", ""), { hidden: true }),
    ...choices.map(({ name, right }) => new Option(`${name} (${right} right)`, name)),
    new Option("+ New event", ""),
  );
  $("events").hidden = !state.events.length;
  if (document.activeElement !== $("event")) $("event").value = state.event;
  $("examples").replaceChildren(...state.examples.map(drawExample));
  $("hint").textContent = hint();
  $("tally").textContent = state.marks.size ? `✓${tally(true)} ✕${tally(false)}` : "";
  $("right-text").textContent = state.tab === "browse" ? "Find more like this" : "✓ Right";
  $("wrong").hidden = $("unmark").hidden = !hasExample() && !state.marks.size;
  $("rank").disabled = !hasExample();
  $("export").disabled = !state.events.some((event) => event.right + event.wrong);
}

const columns = () => getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
const KEYS = {
  y: () => mark(true),
  n: () => mark(false),
  u: undo,
  r: () => openTab("hits"),
  " ": () => player.toggle(),
  arrowright: () => choose(state.chosen + 1),
  arrowleft: () => choose(state.chosen - 1),
  arrowdown: () => choose(state.chosen + columns()),
  arrowup: () => choose(state.chosen - columns()),
};
const BUTTONS = {
  right: KEYS.y,
  wrong: KEYS.n,
  unmark: undo,
  rank: KEYS.r,
  export: exportMarks,
  more: () => openTab("browse", state.page + 1),
  "tab-browse": () => openTab("browse"),
  "tab-hits": KEYS.r,
  "tab-marks": () => openTab("marks"),
};

for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = () => act(action);
// After a click, keys go back to the page; someone who tabbed to a button keeps their place.
addEventListener("click", (click) => click.detail && click.target.closest("button, video")?.blur());
addEventListener("keydown", (press) => {
  const key = press.key.toLowerCase();
  if (press.target.matches("input[type=search], #event")) {
    if (key === "enter") press.target.blur();
    return;
  }
  const own = press.target.matches("select") || (key === " " && press.target.matches("button, video"));
  const sliding = key.startsWith("arrow") && press.target.matches("input, video");
  if (!KEYS[key] || own || sliding || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  if (!press.repeat || key.startsWith("arrow")) act(KEYS[key]);
});
$("event").onchange = () => {
  const name = $("event").value.trim(); // an action that ends first would put the old name back
  act(() => rename(name));
};
$("event").onfocus = () => $("event").select();
$("events").onchange = () => {
  const name = $("events").value || null;
  $("events").blur();
  act(() => openEvent(name));
};
let typing;
$("filter").oninput = () => {
  clearTimeout(typing);
  // A late listing would undo whatever the user has chosen since.
  const refresh = () => state.tab === "browse" && state.filter !== $("filter").value && openTab("browse");
  typing = setTimeout(() => act(refresh), 200);
};
$("position").oninput = () => ($("when").textContent = clock($("position").valueAsNumber));
$("position").onchange = () => act(moveWithinFile);
$("choose").onclick = () => $("upload").click();
$("upload").onchange = () => {
  const [file] = $("upload").files;
  $("upload").value = "";
  act(() => addExample(file));
};

act(async () => {
  state.events = (await ask("overview")).events;
  await openEvent(state.events.at(-1)?.name);
});
