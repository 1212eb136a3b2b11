// Verdicts, and where the page goes after each.
import { choose, markOf, openTab } from "./cards.js";
import * as editing from "./editing.js";
import { coincide, hasExample, openMarks, pendingSegments, state } from "./state.js";
import { select } from "./viewer.js";

/** Selects the next segment to judge or, with none, the next mark. @param {1 | -1} way */
export function jump(way, onlySegments = false) {
  /** @type {Chosen[]} */
  let stops = pendingSegments().map((segment) => ({ ...segment, segment }));
  const { start, mark, segment } = state.selection;
  if (!stops.length && !onlySegments) stops = openMarks().filter(({ verdict }) => verdict !== "checked").map((mark) => ({ start: mark.start, end: mark.end, mark }));
  const ahead = (/** @type {Chosen} */ one) => way * (one.start - (mark || segment ? start : state.time));
  const [next] = stops.filter((one) => ahead(one) > 0 || (!ahead(one) && !segment && one.segment)).sort((a, b) => ahead(a) - ahead(b));
  if (next) select(next, true);
}

/** @param {Verdict} verdict */
export async function judge(verdict) {
  const { selection, tab } = state;
  const card = state.cards[state.chosen];
  await editing.amend({ verdict });
  if (selection.segment) return jump(1, true);
  if (tab === "browse" && verdict === "right") return openTab("hits");
  if (tab === "train" || card?.file !== state.file?.file || !card || !coincide(card, selection)) return;
  if (tab !== "hits") return choose(state.chosen + 1);
  const open = state.cards.flatMap((other, place) => (markOf(other) ? [] : [place]));
  return open.length ? choose(open.find((place) => place > state.chosen) ?? open[0]) : openTab("hits");
}

/** Checks the offered stretch and goes to the next, or else checks what is in view. */
export async function checkStretch() {
  const card = state.cards[state.chosen];
  const isOffered = card?.expected !== undefined && card.file === state.file?.file && coincide(card, state.view);
  await editing.check(isOffered ? card : state.view);
  if (isOffered) await choose(state.chosen + 1);
}

/** Shows what an undo or a redo has changed. @param {() => Promise<Edit | undefined>} reversal */
export async function revisit(reversal) {
  const edit = await reversal();
  const mark = edit?.add[0] ?? edit?.remove[0];
  if (!mark) return;
  if (state.tab === "hits" && !hasExample()) return openTab("browse");
  const place = state.cards.findIndex((card) => card.file === mark.file && coincide(card, mark));
  if (mark.file !== state.file?.file || state.tab !== "train") await (place >= 0 && choose(place, false));
  if (mark.file === state.file?.file) select({ start: mark.start, end: mark.end, mark: edit?.add[0] }, false);
}
