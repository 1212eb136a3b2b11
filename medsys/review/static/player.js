// Plays the open file, and keeps `state.time` in step with it.
import { address } from "./api.js";
import { $, control } from "./dom.js";
import { state } from "./state.js";

const video = /** @type {HTMLVideoElement} */ ($("video"));
const photo = /** @type {HTMLImageElement} */ ($("photo"));
const SLOWEST_NATIVE = 16;

/** The loaded media: the file itself, or a piece that the server has converted. */
let loaded = { start: 0, end: 0, slowing: 1, converted: false, ready: false };
/** @type {Interval | null} */
let stopping = null;
let wantsPlay = false;
let refused = false;
let onTime = () => {};

const slowing = () => Number(control("speed").value);
const now = () => loaded.start + video.currentTime / loaded.slowing;

/** @param {() => void} listener Called when the playhead has moved. */
export function follow(listener) {
  onTime = listener;
}

export function open() {
  video.removeAttribute("src");
  video.load();
  [loaded, stopping, wantsPlay, refused] = [{ ...loaded, end: 0, ready: false }, null, false, false];
  const kind = state.file?.kind;
  [video.hidden, photo.hidden, $("trouble").hidden] = [kind !== "video", kind !== "photo", true];
  if (kind === "photo") photo.src = address(`files/${state.file?.file}/photo`);
}

/** @param {string} cause */
export function fail(cause) {
  $("trouble").textContent = `This file cannot be shown: ${cause}.`;
  $("trouble").hidden = false;
}

/** @param {number} time */
function load(time) {
  const { file, facts } = state;
  if (!file?.duration || !facts) return;
  // Browsers drop ultrasound before they slow it.
  const converted = refused || !facts.playable || (slowing() > 1 && (file.kind === "sound" || slowing() > SLOWEST_NATIVE));
  const length = facts.preview / slowing();
  const start = converted ? (Math.floor((2 * Math.min(time, file.duration - 1e-3)) / length) * length) / 2 : 0;
  loaded = { start, end: converted ? start + length : Infinity, slowing: converted ? slowing() : 1, converted, ready: false };
  video.src = address(`files/${file.file}/${converted ? "preview" : "original"}`, { start, slowing: slowing() });
}

/** @param {number} time */
export function seek(time) {
  [state.time, stopping] = [time, null];
  wantsPlay = !video.paused;
  if (time < loaded.start || time >= loaded.end) load(time);
  else if (loaded.ready) video.currentTime = (time - loaded.start) * loaded.slowing;
}

/** @param {Interval | null} interval Stops at its end; with none, plays on from the playhead. */
export function play(interval) {
  seek(interval?.start ?? state.time);
  [stopping, wantsPlay] = [interval, true];
  if (loaded.ready) video.play().catch(() => {}); // refused until the user has touched the page
}

export function toggle() {
  if (video.paused) return play(state.time === state.selection.start ? state.selection : null);
  video.pause();
}

export function changeSpeed() {
  wantsPlay = !video.paused;
  load(state.time);
}

function tick() {
  if (!loaded.ready) return;
  // Media clocks are coarser than marks, so a paused player has not moved unless it is far off.
  if (!video.paused || Math.abs(now() - state.time) * loaded.slowing > 0.002) state.time = now();
  if (stopping && video.seeking && Math.abs(state.time - stopping.start) > 0.01) stopping = null;
  if (stopping && state.time >= stopping.end) {
    video.pause();
    seek(stopping.end);
  }
  onTime();
}

video.preservesPitch = false;
video.addEventListener("loadedmetadata", () => {
  if (state.file?.kind === "video" && !video.videoWidth && !loaded.converted) return convert();
  loaded.ready = true;
  video.playbackRate = loaded.converted ? 1 : 1 / slowing();
  video.currentTime = (state.time - loaded.start) * loaded.slowing;
  if (wantsPlay) video.play().catch(() => {});
});
function convert() {
  refused = true;
  load(state.time);
}
// "timeupdate" comes four times a second, by when the next cough has begun; a hidden tab has no frames.
for (const name of ["timeupdate", "seeking"]) video.addEventListener(name, tick);
video.addEventListener("playing", function eachFrame() {
  tick();
  if (!video.paused) requestAnimationFrame(eachFrame);
});
video.addEventListener("ended", () => {
  if (loaded.end >= (state.file?.duration ?? 0)) return;
  [state.time, wantsPlay] = [loaded.end, true];
  load(loaded.end);
});
video.addEventListener("error", () => (loaded.converted ? fail("nothing decodes at this time") : convert()));
photo.addEventListener("error", () => fail("it is missing or damaged"));
