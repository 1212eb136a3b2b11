// Where things lie on the timeline: lanes from top to bottom, and times from left to right.
import { $, clamp } from "./dom.js";
import { openMarks, state } from "./state.js";

export const canvas = /** @type {HTMLCanvasElement} */ ($("timeline"));
const SHORTEST_VIEW = 0.005;
const HEIGHTS = { ruler: 20, film: 0, sound: 0, marks: 30, others: 20, model: 40, detector: 16 };

const viewLength = () => state.view.end - state.view.start;
/** @param {number} time */
export const xOf = (time) => ((time - state.view.start) / viewLength()) * canvas.clientWidth;
/** @param {number} x */
export const timeAt = (x) => state.view.start + (x / canvas.clientWidth) * viewLength();

/** The picture and the sound share the height that the other lanes leave. @returns {Lane[]} */
export function lanes() {
  /** @type {(Lane["kind"] | false)[]} */
  const wanted = [
    "ruler",
    state.file?.kind === "video" && "film",
    Boolean(state.facts?.band) && "sound",
    "marks",
    openMarks().some(({ event, verdict }) => event !== state.event && verdict === "right") && "others",
    Boolean(state.tracks) && "model",
    ...(state.tracks?.lanes.slice(1).map(() => /** @type {const} */ ("detector")) ?? []),
  ];
  const kinds = wanted.filter((kind) => kind !== false);
  const spare = canvas.clientHeight - kinds.reduce((sum, kind) => sum + HEIGHTS[kind], 0);
  const each = spare / kinds.filter((kind) => !HEIGHTS[kind]).length;
  let [top, track] = [0, 0];
  return kinds.map((kind) => {
    const height = HEIGHTS[kind] || each;
    top += height;
    return { kind, top: top - height, height, track: ["model", "detector"].includes(kind) ? track++ : undefined };
  });
}

/** @param {number} start @param {number} length */
export function setView(start, length) {
  const duration = state.file?.duration || 1;
  const shown = clamp(length, Math.min(SHORTEST_VIEW, duration), duration);
  const from = clamp(start, 0, duration - shown);
  state.view = { start: from, end: from + shown };
}

/** @param {number} factor Above 1 zooms out. @param {number} around A time that stays in its place. */
export function zoom(factor, around) {
  const length = Math.max(viewLength() * factor, SHORTEST_VIEW);
  setView(around - ((around - state.view.start) * length) / viewLength(), length);
}

/** @param {number} share Of the view. */
export function pan(share) {
  setView(state.view.start + share * viewLength(), viewLength());
}

/** Brings an interval into view, keeping the zoom if it can be seen at that. @param {Interval} interval */
export function reveal({ start, end }) {
  const fits = end - start <= viewLength() && end - start >= viewLength() / 200;
  if (fits && start >= state.view.start && end <= state.view.end) return;
  const length = fits ? viewLength() : 8 * (end - start);
  setView((start + end - length) / 2, length);
}
