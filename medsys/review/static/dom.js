// Small helpers. Text only ever enters the page as text.

/** @param {string} id */
export const $ = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const control = (id) => /** @type {HTMLInputElement} */ ($(id));

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** @param {number} seconds */
export function clock(seconds, decimals = 0) {
  const [integer, ...fraction] = seconds.toFixed(decimals).split(".");
  const whole = Number(integer);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const pad = (/** @type {number} */ number) => String(number).padStart(2, "0");
  return [`${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(whole % 60)}`, ...fraction].join(".");
}

/** @param {Interval} interval */
export function span({ start, end }) {
  const decimals = [2, 0.5, 0.05].filter((length) => end - start < length).length;
  return end ? `${clock(start, decimals)}–${clock(end, decimals)}` : "";
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
