// Draws the timeline from the state.
import { clock } from "./dom.js";
import { canvas, lanes, xOf } from "./layout.js";
import { openMarks, pendingSegments, state } from "./state.js";
import { fetchWanted, tiles } from "./tiles.js";

const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const COLOURS = { right: "#1f9d57", wrong: "#c0362c", checked: "#2c4a40", model: "#6f9bff", segment: "#ffc857", text: "#e8eaee" };
const TILE_PIXELS = 512;
const LONG_STEPS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];
const STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, ...LONG_STEPS];

let due = false;
/** @type {Segment[]} */
let pending = [];

/** @param {boolean} marksChanged */
export function repaint(marksChanged = false) {
  if (marksChanged) pending = pendingSegments();
  if (!due) requestAnimationFrame(paint);
  due = true;
}

const secondsPerPixel = () => (state.view.end - state.view.start) / canvas.clientWidth;
/** @param {number} seconds */
const powerOfTwo = (seconds) => 2 ** Math.ceil(Math.log2(seconds));

/** @param {Interval} interval @param {{top: number, height: number}} lane @param {string} colour */
function box({ start, end }, { top, height }, colour, label = "") {
  if (end < state.view.start || start > state.view.end) return;
  const [left, right] = [Math.max(xOf(start), -1), Math.min(xOf(end), canvas.clientWidth + 2)];
  pen.fillStyle = colour;
  pen.fillRect(left, top, Math.max(right - left - 1, 1.5), height); // the gap parts touching marks
  if (label && pen.measureText(label).width < right - left - 6) write(label, left + 4, top + height / 2, "#fff");
}

/** @param {string} text @param {number} x @param {number} y */
function write(text, x, y, colour = COLOURS.text) {
  pen.fillStyle = colour;
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

/** @param {Lane} lane */
function track({ top, height, track = 0 }) {
  if (!state.tracks) return;
  const { start, end, waiting } = state.tracks;
  const { name, peaks } = state.tracks.lanes[track] ?? { name: "the model does not know this event", peaks: [] };
  const [left, width] = [xOf(start), (xOf(end) - xOf(start)) / peaks.length];
  pen.fillStyle = track ? "#8792a3" : COLOURS.model;
  pen.beginPath();
  peaks.forEach((peak, at) => pen.rect(left + at * width, top + height, width, (-peak / 255) * (height - 2)));
  pen.fill();
  for (const [start, end] of waiting) box({ start, end }, { top, height }, "#ffffff1c");
  write(state.tracks.error || (!track && waiting.length ? `${name}, still running` : name), 4, top + 9);
}

/** @type {Record<Lane["kind"], (lane: Lane) => void>} */
const PAINTERS = {
  ruler({ height }) {
    const step = STEPS.find((one) => one >= 90 * secondsPerPixel()) ?? 7 * 86_400;
    for (let number = Math.floor(state.view.start / step); number * step < state.view.end; number += 1) {
      write(clock(number * step, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9))), xOf(number * step) + 4, height / 2);
      pen.fillRect(xOf(number * step), 4, 1, height - 4);
    }
  },
  film({ top, height }) {
    const length = Math.max(powerOfTwo(0.9 * height * secondsPerPixel()), 1 / 8);
    for (const { start, end, image } of tiles(`files/${state.file?.file}/thumbnail`, state.view, length)) {
      const width = xOf(end) - xOf(start) - 1;
      const scale = Math.min(width / image.width, height / image.height);
      const [across, down] = [scale * image.width, scale * image.height];
      pen.drawImage(image, xOf(start) + (width - across) / 2, top + (height - down) / 2, across, down);
    }
  },
  sound({ top, height }) {
    const length = powerOfTwo(0.7 * TILE_PIXELS * secondsPerPixel());
    for (const factor of [8, 4, 2, 0.5, 1]) { // those at hand stand in until the right ones come
      for (const { start, end, image } of tiles(`files/${state.file?.file}/spectrogram`, state.view, factor * length, factor === 1)) {
        pen.drawImage(image, xOf(start), top, xOf(end) - xOf(start) + 0.5, height);
      }
    }
    const { band = 0, exponent = 1 } = state.facts ?? {};
    for (const share of height > 90 ? [0.25, 0.5, 0.75, 1] : [0.5, 1]) {
      write(`${Number(((band * share ** exponent) / 1000).toPrecision(3))} kHz`, 4, top + (1 - share) * height + 7);
    }
  },
  marks(lane) {
    const marks = Map.groupBy(openMarks().filter(({ event }) => event === state.event), ({ verdict }) => verdict);
    if (!marks.size) write("Drag here to mark an occurrence", 4, lane.top + lane.height / 2, "#8792a3");
    for (const mark of marks.get("checked") ?? []) box(mark, lane, COLOURS.checked, "checked");
    const inner = { top: lane.top + 4, height: lane.height - 8 };
    for (const mark of marks.get("wrong") ?? []) box(mark, inner, COLOURS.wrong, `not ${mark.event}`);
    for (const mark of marks.get("right") ?? []) box(mark, inner, COLOURS.right, mark.event);
  },
  others({ top, height }) {
    for (const mark of openMarks()) {
      if (mark.event !== state.event && mark.verdict === "right") box(mark, { top: top + 2, height: height - 4 }, "#7a5cc4", mark.event);
    }
  },
  model(lane) {
    track(lane);
    for (const one of pending) box(one, { top: lane.top, height: 6 }, one.event === state.event ? COLOURS.segment : "#7a5cc4");
  },
  detector: track,
};

function paint() {
  due = false;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  if (!state.file?.duration || !width) return;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", strokeStyle: "#000a", lineWidth: 2.5 });
  for (const lane of lanes()) {
    PAINTERS[lane.kind](lane);
    box(state.view, { top: lane.top + lane.height, height: 0.5 }, "#555d69");
  }
  const { start, end } = state.selection;
  box(state.selection, { top: 0, height }, "#ffffff26");
  for (const time of [start, end]) box({ start: time, end: time }, { top: 0, height }, "#fff");
  box({ start: state.time, end: state.time }, { top: 0, height }, "#38e1ff");
  fetchWanted(repaint);
}
