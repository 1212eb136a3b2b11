// Opens a file on the timeline, and keeps the selection, the playhead and the model's tracks fresh.
import { ask } from "./api.js";
import { $, clamp, element, span } from "./dom.js";
import { canvas, pan, reveal, setView } from "./layout.js";
import { repaint } from "./painting.js";
import * as player from "./player.js";
import { onChange, state } from "./state.js";

const LENGTHS_IN_VIEW = 12;

/** @param {Card | undefined} card @param {boolean} playing */
export async function show(card, playing) {
  if (card?.file !== state.file?.file) {
    Object.assign(state, { file: card ?? null, facts: null, tracks: null, segments: [] });
    player.open();
    if (card?.duration) state.facts = await ask(`files/${card.file}`).catch(({ message }) => player.fail(message));
  }
  if (!card) return;
  const length = (card.end - card.start) * (card.expected === undefined ? LENGTHS_IN_VIEW : 1.1);
  setView((card.start + card.end - length) / 2, length);
  select({ start: card.start, end: card.end, mark: card.mark }, playing);
}

/** @param {Chosen} selection @param {boolean} playing */
export function select(selection, playing) {
  state.selection = selection;
  if (!state.file?.duration) return;
  reveal(selection);
  if (playing) player.play(selection);
  else player.seek(selection.start);
}

/** A verdict is about what is seen, so a playhead that leaves the selection takes it along. */
export function followPlayhead() {
  if (state.dragging) return;
  const { time, selection, view } = state;
  const length = selection.end - selection.start;
  if (time < selection.start - length / 50 || time > selection.end + length / 50) {
    const start = clamp(time, 0, (state.file?.duration ?? 0) - length);
    state.selection = { start, end: start + length };
  }
  if (time > view.end || time < view.start) pan((time - view.start) / (view.end - view.start) - 0.05);
  viewChanged();
}

let asked = "";
let asking = false;

/** One request at a time, for the latest view; it repeats while the model is still running. */
async function refreshTracks() {
  const { file, event, view, training } = state;
  const key = JSON.stringify([file?.file, event, view, training?.round, canvas.clientWidth]);
  if (asking || !file?.duration || !training?.known.length || (key === asked && state.tracks?.waiting.length === 0)) return;
  [asking, asked] = [true, key];
  try {
    const tracks = await ask(`files/${file.file}/tracks`, { event, ...view, columns: clamp(canvas.clientWidth, 1, 4000) });
    const stale = tracks.segments !== state.segments.length || !state.tracks;
    const segments = stale ? await ask(`files/${file.file}/segments`) : state.segments;
    if (state.file === file) Object.assign(state, { tracks, segments });
    repaint(stale);
    setTimeout(refreshTracks, tracks.waiting.length ? 300 : 0);
  } catch {
    // The next action says that the server has stopped.
  }
  asking = false;
}

export function viewChanged() {
  const { mark, segment } = state.selection;
  const what = mark ? `${mark.event}: ${mark.verdict}` : segment ? `${segment.event}? ${Math.round(100 * segment.probability)}%` : "";
  $("when").textContent = span(state.selection);
  $("what").textContent = what;
  repaint();
  refreshTracks();
}

player.follow(followPlayhead);
new ResizeObserver(viewChanged).observe(canvas);
onChange(() => {
  const { file } = state;
  $("viewer").dataset.kind = file?.kind ?? "none";
  $("name").replaceChildren(file?.name ?? "", element("span", "folder", file ? ` in ${file.folder.split(/[\\/]/).at(-1)}` : ""));
  $("name").title = file?.folder ?? "";
  repaint(true);
  viewChanged();
});
