// Pictures along the timeline. A bounded number are kept, and only those in view are fetched.
import { address } from "./api.js";

const KEPT = 160;
const AT_ONCE = 3; // browsers allow six connections, and marks and the player need theirs

/** @type {Map<string, HTMLImageElement>} */
const images = new Map();
/** @type {string[]} */
let wanted = [];
let loading = 0;

/**
 * Yields the tiles that cover a view, each as long as a power of two of seconds.
 * @param {string} path @param {Interval} view @param {number} length
 */
export function* tiles(path, view, length, fetching = true) {
  for (let number = Math.floor(view.start / length); number * length < view.end; number += 1) {
    const interval = { start: number * length, end: (number + 1) * length };
    const source = address(path, interval);
    const image = images.get(source);
    if (!image && fetching) wanted.push(source);
    if (image?.complete && image.naturalWidth) {
      images.delete(source); // the map's order is that of last use
      images.set(source, image);
      yield { ...interval, image };
    }
  }
}

/** Fetches what the last painting lacked. @param {() => void} repaint */
export function fetchWanted(repaint) {
  for (const source of wanted.slice(0, AT_ONCE - loading)) {
    const image = Object.assign(new Image(), { src: source });
    images.set(source, image);
    loading += 1;
    image.onload = image.onerror = () => {
      loading -= 1;
      repaint();
    };
  }
  wanted = [];
  for (const source of [...images.keys()].slice(0, -KEPT)) images.delete(source);
}
