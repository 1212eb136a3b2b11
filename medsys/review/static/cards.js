// The list under the timeline: moments to pick from, hits, marks, or stretches to check.
import { address, ask } from "./api.js";
import { $, clamp, control, element, span } from "./dom.js";
import { loadMarks } from "./editing.js";
import { act, coincide, hasExample, onChange, state, tally } from "./state.js";
import { show } from "./viewer.js";

const HITS_PER_ROUND = 12;
export const TABS = /** @type {const} */ (["browse", "hits", "marks", "train"]);
export const listed = { page: 0, filter: "" };

/** @type {Record<Tab, (page: number) => Promise<Listing> | Listing>} */
const LISTS = {
  browse: (page) => ask("browse", { text: (listed.filter = control("filter").value), page }),
  hits: () => ask("hits", { event: state.event, top: HITS_PER_ROUND, text: state.text }),
  marks: (page) => ask("marks", { event: state.event, page }),
  train: () => ({ cards: state.training?.suggestions ?? [] }),
};

/** @param {Tab} tab @param {boolean} opening Whether the first card goes on the timeline. */
export async function openTab(tab, page = 0, opening = true) {
  const found = await LISTS[tab](page);
  const kept = page ? state.cards : [];
  await loadMarks(found.cards.map(({ file }) => file));
  Object.assign(state, { tab, cards: [...kept, ...found.cards], chosen: -1 });
  listed.page = page;
  const needed = new Set([state.file, ...state.cards].map((card) => card?.file));
  for (const file of state.marks.keys()) if (!needed.has(file)) state.marks.delete(file);
  [$("more").hidden, $("left-out").hidden] = [!found.more, !found.note];
  $("left-out").textContent = `${found.note}.`;
  $("cards").replaceChildren(...state.cards.map(drawCard));
  if (!page) $("list").scrollTo(0, 0);
  if (opening && found.cards.length) await choose(kept.length, tab === "hits", false);
  // The timeline's own pictures come first, and a browser has few connections.
  setTimeout(() => $("cards").querySelectorAll("img").forEach((one) => (one.src = one.dataset.source ?? "")), 150);
}

/** @param {number} place */
export async function choose(place, playing = true, scrolling = true) {
  state.chosen = clamp(place, 0, state.cards.length - 1);
  const card = state.cards[state.chosen];
  if (!card) return;
  const mark = card.outdated ? card.mark : markOf(card);
  await show(mark && card.expected === undefined ? { ...card, start: mark.start, end: mark.end, mark } : { ...card, mark: undefined }, playing && card.expected === undefined);
  if (scrolling) $("cards").children[state.chosen].scrollIntoView({ block: "nearest" });
}

/** The mark that now stands for a card: its own, or else one on the same moment. @param {Card} card */
export function markOf(card) {
  const isStretch = card.expected !== undefined || card.mark?.verdict === "checked";
  const marks = state.marks.get(card.file)?.filter((mark) => mark.event === state.event && (mark.verdict === "checked") === isStretch && coincide(mark, card));
  return marks?.find((mark) => mark.start === card.start && mark.end === card.end) ?? marks?.at(-1);
}

/** @param {Card} card @param {number} place */
function drawCard(card, place) {
  const picture = Object.assign(new Image(), { loading: "lazy", fetchPriority: "low", alt: "" });
  picture.dataset.source = address(`files/${card.file}/thumbnail`, { start: card.start, end: card.end });
  picture.onerror = () => picture.replaceWith(element("span", "absent", "No picture"));
  const note = card.score === undefined ? (card.expected ? `expects ${card.expected.toFixed(1)}` : "") : `score ${card.score.toFixed(2)}`;
  const facts = element("span", "facts", element("span", "", span(card)), element("span", "", note));
  const node = element("button", `card ${card.kind}`, picture, element("span", "badge"), element("span", "name", card.name), facts);
  node.title = `${card.folder}/${card.name}`;
  node.onclick = () => act(() => choose(place));
  return node;
}

/** @type {Record<Tab, () => string>} */
const HINTS = {
  browse() {
    if (state.cards.length) return "Choose a moment, or drag over one on the timeline, and press “Find more like this”.";
    return listed.filter ? "No file has that in its name." : "No indexed file is at hand.";
  },
  hits() {
    if (state.cards.length) return "Mark each hit right or wrong; better ones follow. With five or so right, train in step 4.";
    return hasExample() ? "Nothing unmarked is left that compares with your examples." : "Pick an example in step 1 first.";
  },
  marks: () => (state.cards.some((card) => card.outdated) ? "Some files changed after you marked them. Index them, and mark those moments again." : "Your latest marks come first."),
  train: () => (state.cards.length ? "These stretches would teach most. In each, mark every occurrence, then press “All checked”." : ""),
};

onChange(() => {
  for (const tab of TABS) $(`tab-${tab}`).ariaCurrent = String(tab === state.tab);
  for (const node of document.querySelectorAll("[data-tab]")) node.toggleAttribute("hidden", !node.getAttribute("data-tab")?.includes(state.tab));
  state.cards.forEach((card, place) => {
    const node = /** @type {HTMLElement} */ ($("cards").children[place]);
    node.ariaCurrent = String(place === state.chosen);
    node.children[1].textContent = node.dataset.mark = markOf(card)?.verdict ?? (card.outdated ? "changed" : "");
  });
  $("hint").textContent = HINTS[state.tab]();
  $("tally").textContent = tally("right") + tally("wrong") ? `✓${tally("right")} ✕${tally("wrong")}` : "";
  control("rank").disabled = !hasExample();
});
