// Changes marks, and takes changes back. The server has each one before the page shows it.
import { ask, post } from "./api.js";
import { clamp } from "./dom.js";
import { eventNames, openMarks, state } from "./state.js";

/** @type {{done: Edit[], undone: Edit[]}} */
export const history = { done: [], undone: [] };

/** @param {number[]} files */
export async function loadMarks(files) {
  await Promise.all([...new Set(files)].map(async (file) => state.marks.set(file, await ask(`files/${file}/marks`))));
}

/** @param {number[]} files Those whose marks may have changed. */
export async function refresh(files = [...state.marks.keys()]) {
  [state.overview] = await Promise.all([ask("overview"), loadMarks(files)]);
  const { mark, start, end } = state.selection;
  const isStill = (/** @type {Mark} */ other) => JSON.stringify(other) === JSON.stringify(mark);
  if (mark && mark.digest === openMarks()[0]?.digest && !openMarks().some(isStill)) state.selection = { start, end };
}

/** @param {Edit} applied */
export function remember(applied) {
  history.done.push(applied);
  history.undone = [];
}

/** @param {Partial<Edit> & {replaying?: boolean}} wanted @returns {Promise<Edit>} */
async function send(wanted) {
  const files = [...(wanted.remove ?? []), ...(wanted.add ?? [])].map(({ file }) => file);
  try {
    const applied = await post("edits", {}, wanted);
    const [mark] = /** @type {Mark[]} */ (applied.add);
    const { start, end } = state.selection;
    state.selection = mark && mark.file === state.file?.file ? { start: mark.start, end: mark.end, mark } : { start, end };
    return applied;
  } finally {
    await refresh(files.filter((file) => state.marks.has(file))).catch(() => {});
  }
}

/** Marks the selection, or changes the selected mark. @param {Partial<Mark>} changes */
export async function amend(changes) {
  if (!state.file) return;
  const { start, end, mark, segment } = state.selection;
  const event = mark?.event ?? segment?.event ?? state.event;
  const added = { event, file: state.file.file, start, end, verdict: mark?.verdict ?? "right", ...changes };
  // A verdict on a checked stretch is a mark of its own.
  const replaced = mark && !(mark.verdict === "checked" && changes.verdict) ? [mark] : [];
  remember(await send({ remove: replaced, add: [{ ...added, start: round(added.start), end: round(added.end) }] }));
}

/** @param {number} seconds */
const round = (seconds) => Number(seconds.toFixed(5));

/** Moves each end by a share of the selection's length. @param {number} ofStart @param {number} ofEnd */
export function nudge(ofStart, ofEnd) {
  const { start, end, mark } = state.selection;
  const step = ofStart ? clamp(ofStart * (end - start), -start, (state.file?.duration ?? 0) - end) : 0;
  const moved = { start: start + step, end: Math.min(end + (ofStart ? step : ofEnd * (end - start)), state.file?.duration ?? 0) };
  state.selection = { ...state.selection, ...moved };
  return mark && amend({});
}

export async function erase() {
  if (state.selection.mark) remember(await send({ remove: [state.selection.mark] }));
}

/** Says that every occurrence of every event in an interval is marked. @param {Interval} interval */
export async function check({ start, end }) {
  const file = state.file?.file ?? -1;
  const verdict = /** @type {const} */ ("checked");
  const events = [state.event, ...eventNames().filter((name) => name !== state.event)];
  remember(await send({ add: events.map((event) => ({ event, file, start: round(start), end: round(end), verdict })) }));
}

/** @param {Edit[]} from @param {Edit[]} to @returns {Promise<Edit | undefined>} */
async function reverse(from, to) {
  const last = from.pop(); // one that another tab has overtaken is dropped
  if (!last) return;
  const applied = await send({ remove: last.add, add: last.remove, replaying: true });
  to.push(applied);
  return applied;
}

export const undo = () => reverse(history.done, history.undone);
export const redo = () => reverse(history.undone, history.done);
