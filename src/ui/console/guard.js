// Buttons that take no click which was meant for something else. A button never changes its meaning: another takes its
// place. It counts a click only if it has been still for a second, and the person has aimed since it last moved.
import { node, tell } from './draw.js';

const STILL_MS = 1000;

/** @typedef {{x: number, onScreen: number, onPage: number, since: number}} Place */
/** @type {Map<HTMLElement, Place>} */
const places = new Map();
let aimed = 0;

/** @param {string} name @param {string} label @param {() => unknown} act @param {string} [key] */
export function button(name, label, act, key) {
  const made = /** @type {HTMLButtonElement} */ (
    node(`button.${name}.moving`, label, !!key && node('kbd', key.toUpperCase()))
  );
  places.set(made, { x: Number.NaN, onScreen: 0, onPage: 0, since: performance.now() });
  made.onclick = (event) => mayAct(made, event) && act();
  return made;
}

/** @param {HTMLElement} button @param {MouseEvent} event */
function mayAct(button, { detail: clicks }) {
  watch();
  const { top, bottom } = button.getBoundingClientRect();
  if (clicks === 0) return bottom > 0 && top < innerHeight;
  if (clicks > 1) return false;
  const hasAimed = !button.classList.contains('moving') && aimed > (places.get(button)?.since ?? 0);
  if (!hasAimed)
    tell('This button came under your pointer, so nothing was done. Click again if you mean it.');
  aimed = performance.now();
  return hasAimed;
}

/** How far down the page it is laid out, whatever the scrolling. @param {HTMLElement} button */
function placeOnPage(button) {
  const bottom = (/** @type {Element?} */ element) => element?.getBoundingClientRect().bottom ?? 0;
  // A job's answers stick to the window.
  const stuckBy = bottom(button.closest('.job')) - bottom(button.closest('.answers'));
  return bottom(button) + stuckBy + (button.closest('dialog')?.scrollTop ?? scrollY);
}

/** A button has moved if the layout has changed its place on the screen. */
export function watch() {
  const now = performance.now();
  for (const [button, place] of places) {
    const [{ x, y }, onPage] = [button.getBoundingClientRect(), placeOnPage(button)];
    const differs = (/** @type {number} */ one, /** @type {number} */ other) => !(Math.abs(one - other) < 2);
    if (differs(x, place.x) || (differs(y, place.onScreen) && differs(onPage, place.onPage)))
      place.since = now;
    Object.assign(place, { x, onScreen: y, onPage });
    if (!button.isConnected && now - place.since > STILL_MS) places.delete(button);
  }
  for (const [button, { since }] of places) button.classList.toggle('moving', now - since < STILL_MS);
}

/** For when the page has scrolled by itself, or what a button would do has changed. @param {Node} [within] */
export function unsettle(within = document) {
  for (const [button, place] of places) if (within.contains(button)) place.since = performance.now();
  watch();
}

const aim = () => {
  aimed = performance.now();
};
addEventListener('pointermove', aim);
addEventListener('pointerdown', ({ pointerType }) => pointerType === 'mouse' || aim());
addEventListener('wheel', aim, { passive: true });
// A page that gets shorter is scrolled by the browser.
let height = 0;
new ResizeObserver(() => {
  const { scrollHeight } = document.documentElement;
  if (scrollHeight < height && scrollY + innerHeight >= scrollHeight - 1) unsettle();
  else watch();
  height = scrollHeight;
}).observe(document.body);
setInterval(watch, 200);
