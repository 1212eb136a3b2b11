// The pointer on the timeline: scroll, zoom, select, and draw, move or resize marks.
import { clamp } from "./dom.js";
import { amend } from "./editing.js";
import { canvas, lanes, pan, timeAt, xOf, zoom } from "./layout.js";
import * as player from "./player.js";
import { act, openMarks, pendingSegments, state } from "./state.js";
import { followPlayhead, select, viewChanged } from "./viewer.js";

const GRIP_PIXELS = 5;
const CURSORS = { scroll: "grab", draw: "crosshair", move: "move", start: "ew-resize", end: "ew-resize" };

/** @typedef {{mode: keyof typeof CURSORS, target?: Chosen, marking: boolean, x: number, time: number}} Grip */
/** @type {Grip & {dragged?: boolean} | null} */
let grip = null;

/** @param {PointerEvent} pointer @returns {Grip} */
function gripAt({ offsetX: x, offsetY: y }) {
  const kind = lanes().find(({ top, height }) => y < top + height)?.kind;
  const where = { x, time: timeAt(x), marking: kind === "marks" };
  if (kind === "ruler") return { ...where, mode: "scroll" };
  /** @type {Chosen[]} */
  let things = [];
  if (kind === "model") things = pendingSegments().map((segment) => ({ ...segment, segment }));
  if (kind === "marks" || kind === "others") {
    const marks = openMarks().filter((mark) => (kind === "marks" ? mark.event === state.event : mark.event !== state.event && mark.verdict === "right"));
    things = marks.map((mark) => ({ start: mark.start, end: mark.end, mark }));
  }
  const within = (/** @type {Interval} */ one) => xOf(one.start) - 1 <= x && x <= xOf(one.end) + 1;
  const edge = (/** @type {Interval} */ one) => /** @type {const} */ (["end", "start"]).find((side) => Math.abs(xOf(one[side]) - x) <= Math.min(GRIP_PIXELS, (xOf(one.end) - xOf(one.start)) / 3));
  const [shortest] = things.filter(within).sort((a, b) => a.end - a.start - (b.end - b.start));
  const target = edge(state.selection) && (state.selection.mark || !where.marking) ? state.selection : shortest;
  // A checked stretch lies under the marks, and must not get in the way of drawing them.
  const mode = target ? (edge(target) ?? (target.mark?.verdict === "checked" ? "draw" : "move")) : "draw";
  return { ...where, mode, target };
}

/** @param {Grip} grip @param {number} time @returns {Chosen} */
function dragged({ mode, target, time: from }, time) {
  if (!target || mode === "draw") return { start: Math.min(from, time), end: Math.max(from, time) };
  if (mode === "move") {
    const shift = clamp(time - from, -target.start, (state.file?.duration ?? 0) - target.end);
    return { ...target, start: target.start + shift, end: target.end + shift };
  }
  const fixed = mode === "start" ? target.end : target.start;
  return { ...target, start: Math.min(fixed, time), end: Math.max(fixed, time) };
}

canvas.onpointerdown = (pointer) => {
  if (pointer.button) return;
  grip = gripAt(pointer);
  canvas.setPointerCapture(pointer.pointerId);
};
canvas.onpointermove = (pointer) => {
  if (!grip) return void (canvas.style.cursor = CURSORS[gripAt(pointer).mode]);
  grip.dragged ||= Math.abs(pointer.offsetX - grip.x) > 2;
  if (!(state.dragging = grip.dragged)) return;
  if (grip.mode === "scroll") pan((xOf(grip.time) - pointer.offsetX) / canvas.clientWidth);
  else state.selection = dragged(grip, clamp(timeAt(pointer.offsetX), 0, state.file?.duration ?? 0));
  viewChanged();
};
canvas.onpointercancel = () => ([grip, state.dragging] = [null, false]);
canvas.onpointerup = () => {
  const [ended, selection] = [grip, state.selection];
  [grip, state.dragging] = [null, false];
  if (!ended || (ended.dragged && ended.mode === "scroll")) return;
  act(() => {
    if (ended.dragged) {
      state.selection = selection;
      player.seek(selection.start);
      return (selection.mark || (ended.marking && ended.mode === "draw")) && amend({});
    }
    if (ended.target) return select(ended.target, ended.target.mark?.verdict !== "checked");
    player.seek(ended.time);
    followPlayhead();
  });
};
canvas.addEventListener("wheel", (wheel) => {
  wheel.preventDefault();
  const sideways = wheel.shiftKey || Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY);
  if (sideways) pan((wheel.deltaX || wheel.deltaY) / canvas.clientWidth);
  else zoom(Math.exp(clamp(wheel.deltaY / (wheel.ctrlKey ? 100 : 300), -0.7, 0.7)), timeAt(wheel.offsetX));
  viewChanged();
}, { passive: false });
