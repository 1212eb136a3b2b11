// What the page knows, and the one queue through which it changes.
import { $ } from "./dom.js";

export const state = {
  event: "",
  /** The event's description, if the search goes by one. */ text: "",
  /** @type {Overview} */ overview: { name: "", files: 0, duration: 0, revision: "", events: [] },
  /** @type {{id: number, name: string}[]} */ examples: [],
  /** @type {Training | null} */ training: null,

  /** @type {Tab} */ tab: "browse",
  /** @type {Card[]} */ cards: [],
  chosen: 0,
  /** The marks of every listed or open file. @type {Map<number, Mark[]>} */ marks: new Map(),

  /** A card of the file on the timeline. @type {Card | null} */ file: null,
  /** @type {Facts | null} */ facts: null,
  /** What the verdict keys act on. @type {Chosen} */ selection: { start: 0, end: 0 },
  /** @type {Interval} */ view: { start: 0, end: 1 },
  time: 0,
  dragging: false,
  /** @type {Tracks | null} */ tracks: null,
  /** @type {Segment[]} */ segments: [],
};

/** @type {(() => void)[]} */
const painters = [];
/** @param {() => void} painter */
export const onChange = (painter) => painters.push(painter);
export const changed = () => painters.forEach((painter) => painter());

let queue = Promise.resolve();

/**
 * Actions run one after another, so that quick keys each reach the moment that they were meant for.
 * @param {() => unknown} action
 * @param {boolean} quietly For what the user did not ask: it leaves the last error in view.
 */
export function act(action, quietly = false) {
  queue = queue.then(async () => {
    if (!quietly) [$("notice").hidden, document.body.ariaBusy] = [true, "true"];
    try {
      await action();
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      $("notice").textContent = `${message}.`;
      $("notice").hidden = false;
    }
    document.body.ariaBusy = "false";
    changed();
  });
  return queue;
}

/** @param {Verdict} verdict */
export const tally = (verdict) => state.overview.events.find(({ name }) => name === state.event)?.[verdict] ?? 0;
export const hasExample = () => tally("right") + state.examples.length + state.text.length > 0;
export const openMarks = () => state.marks.get(state.file?.file ?? -1) ?? [];

export function eventNames() {
  const names = [...state.overview.events.map(({ name }) => name), ...(state.training?.known ?? [])];
  return [...new Set([...names, state.event])].sort();
}

/** Whether two intervals share half of the shorter. @param {Interval} a @param {Interval} b */
export function coincide(a, b) {
  return 2 * (Math.min(a.end, b.end) - Math.max(a.start, b.start)) >= Math.min(a.end - a.start, b.end - b.start);
}

/** The segments on which the user has said nothing yet. */
export function pendingSegments() {
  const marks = Map.groupBy(openMarks(), ({ event }) => event);
  return state.segments.filter((one) => !marks.get(one.event)?.some((mark) => coincide(mark, one)));
}
