// The cards that wait for a person. No card may take an answer that was meant for another, so:
// - a key answers the card that the person chose, while it is in view and in the state in which they chose it;
// - an answer names the state that it was given for;
// - a new card goes last, and a decided one keeps its place while any other waits.
import { call, secondsUntil } from './api.js';
import { drawCard, fetchCard } from './card.js';
import { byId, minutes, node, tell } from './draw.js';
import { button, unsettle, watch } from './guard.js';

/**
 * @typedef {import('./card.js').Standing} Standing
 * @typedef {{label: string, side: string, key?: string, verb: string, body: object}} Answer
 * @typedef {{write: Standing, slot: HTMLElement, left: HTMLElement, decided: number, busy: boolean,
 *   linked: boolean}} Entry
 */

const LINGER_MS = 4000;
const APPROVE = { label: 'Approve', side: 'approve', key: 'a', verb: 'approve', body: {} };
const DENY = { label: 'Deny', side: 'deny', key: 'd', verb: 'deny', body: {} };
const NOT_APPLIED = { label: 'It did not', side: 'no', verb: 'resolve', body: { applied: false } };
const APPLIED = { label: 'It took effect', side: 'yes', verb: 'resolve', body: { applied: true } };

/** In the order of the page. @type {Map<string, Entry>} */
const entries = new Map();
/** @type {Entry?} */
let chosen = null;
/** Cards are drawn one at a time, so that they keep their order. */
let drawing = Promise.resolve();

/** A no is always on the left, and a yes on the right. @param {Standing} write @returns {Answer[]} */
function answers({ state, reason, expires, applied }) {
  if (state === 'unknown') return [NOT_APPLIED, APPLIED];
  if (state === 'resolved') {
    const other = applied ? NOT_APPLIED : APPLIED;
    return [
      { ...other, label: `Correct: ${other.label.toLowerCase()}`, body: { ...other.body, correct: true } },
    ];
  }
  if (!(secondsUntil(expires) > 0)) return [];
  if (state === 'held') return [DENY, APPROVE];
  if (state === 'abandoned') return [DENY, { ...APPROVE, label: 'Approve a retry' }];
  return reason === 'approved_for_retry' ? [{ ...DENY, label: 'Take back' }] : [];
}

/** Whether it stays on the page. @param {Standing} write */
const isOpen = (write) => write.state !== 'resolved' && answers(write).length > 0;

/** Takes a write as it now stands. @param {Standing} write */
export function offer(write) {
  const isNews = () => {
    const known = entries.get(write.id);
    return known ? write.seq > known.write.seq : isOpen(write);
  };
  // After a failure, the caller offers it again.
  const drawn = drawing.then(() => (isNews() ? draw(write.id) : undefined));
  drawing = drawn.then(ignore, ignore);
  return drawn;
}

const ignore = () => {};

/** Shows a write whatever its state, as a link asks. It is not chosen. @param {string} id */
export function show(id) {
  drawing = drawing
    .then(async () => {
      const entry = await draw(id);
      entry.linked = true;
      choose(null);
      entry.slot.focus({ preventScroll: true });
      entry.slot.scrollIntoView({ block: 'start' });
      unsettle();
    })
    .catch(tell);
}

/** @param {string} id */
async function draw(id) {
  const card = await fetchCard(id);
  const known = entries.get(id);
  if (known?.write.seq === card.standing.seq) return known;
  const entry = known ?? enter(card.standing);
  const hadFocus = entry.slot.contains(document.activeElement);
  Object.assign(entry, { write: card.standing, decided: 0 });
  // It does not get shorter, so its buttons and the cards below it stay where they are.
  entry.slot.style.minHeight = `${entry.slot.offsetHeight}px`;
  entry.slot.replaceChildren(drawCard(card), actions(entry));
  entry.slot.dataset.state = card.state;
  entry.slot.ariaLabel = `${card.method} ${card.url}`;
  if (hadFocus) entry.slot.focus({ preventScroll: true });
  if (chosen === entry) choose(null);
  tick();
  watch();
  return entry;
}

/** @param {Standing} write @returns {Entry} */
function enter(write) {
  const slot = Object.assign(node('article.slot'), { tabIndex: 0 });
  slot.dataset.id = write.id;
  const entry = { write, slot, left: node('span.left'), decided: 0, busy: false, linked: false };
  slot.addEventListener('pointerdown', () => choose(entry));
  slot.addEventListener('keyup', ({ key }) => key === 'Tab' && choose(entry));
  entries.set(write.id, entry);
  byId('queue').append(slot);
  return entry;
}

/** @param {Entry?} entry */
function choose(entry) {
  chosen?.slot.classList.remove('chosen');
  chosen = entry;
  chosen?.slot.classList.add('chosen');
}

/** @param {Entry} entry */
function actions(entry) {
  const { write } = entry;
  const buttons = answers(write).map((it) =>
    button(it.side, it.label, () => decide(entry, write, it), it.key),
  );
  return node('div.actions', entry.left, ...buttons);
}

/** @param {Entry} entry @param {Standing} seen @param {Answer} answer */
async function decide(entry, seen, { verb, body }) {
  if (entry.busy) return;
  entry.busy = true;
  const path = `writes/${encodeURIComponent(seen.id)}/${verb}?state=${seen.state}`;
  await call(path, body, { patience: 15_000 }).then(offer).catch(tell);
  entry.busy = false;
}

function clearDecided() {
  for (const [id, { slot, decided }] of entries) {
    if (!decided) continue;
    slot.remove();
    entries.delete(id);
  }
  tick();
  watch();
}

/** @param {Standing} write */
function caption(write) {
  if (write.state === 'unknown') return 'Check the site first. Did it take effect?';
  if (write.staged && write.state === 'staged') return 'It is decided with its job';
  if (!isOpen(write)) return 'No longer waiting';
  const left = `${minutes(secondsUntil(write.expires))} left`;
  return write.state === 'approved' ? `A retry will pass once: ${left}` : left;
}

function tick() {
  const all = [...entries.values()];
  for (const entry of all) {
    const { write, slot, left } = entry;
    if (!isOpen(write) && !entry.decided) {
      entry.decided = Date.now();
      if (answers(write).length === 0) slot.lastChild?.replaceWith(actions(entry));
    }
    slot.classList.toggle('decided', !!entry.decided);
    left.classList.toggle('soon', !entry.decided && secondsUntil(write.expires) <= 15);
    left.textContent = caption(write);
  }
  const cards = all.filter(({ decided, write }) => !decided && write.state !== 'approved');
  const waiting = cards.length + byId('jobs').querySelectorAll('.approve').length;
  byId('count').textContent = waiting ? String(waiting) : '';
  byId('clear').hidden = !all.some(({ decided }) => decided);
  document.title = waiting ? `(${waiting}) writegate` : 'writegate';
  const isStale = (/** @type {Entry} */ { decided, linked, write }) =>
    decided && !linked && write.state !== 'resolved' && Date.now() - decided > LINGER_MS;
  if (all.length > 0 && all.every(isStale)) clearDecided();
}

/** Half of it, or half of the screen. @param {HTMLElement} slot */
function isInView(slot) {
  const { top, bottom, height } = slot.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight) / 2;
}

/** @param {Entry} [entry] */
function goTo(entry) {
  if (!entry) return;
  entry.slot.focus({ preventScroll: true });
  choose(entry);
  entry.slot.scrollIntoView({ block: entry.slot.offsetHeight > innerHeight - 32 ? 'start' : 'nearest' });
  unsettle();
}

/** @param {string} key in lower case */
export function press(key) {
  const all = [...entries.values()];
  const at = all.findIndex(({ slot }) => slot.contains(document.activeElement));
  const waits = (/** @type {Entry} */ { decided }) => !decided;
  // The card with the focus comes first if it is not chosen, as after a link, and last if it is.
  const here = at < 0 ? [] : [all[at]];
  const onward = { j: all.slice(at + 1), k: all.slice(0, at < 0 ? undefined : at).reverse() }[key];
  if (onward) goTo((chosen ? [...onward, ...here] : [...here, ...onward]).find(waits));
  if (key === 'c') clearDecided();
  if (key !== 'a' && key !== 'd') return;
  if (!chosen || chosen !== all[at]) return tell('Choose a write first, with `J` or `K`.');
  if (!isInView(chosen.slot)) return tell('The chosen write is out of view, so nothing was done.');
  const answer = answers(chosen.write).find((answer) => answer.key === key);
  if (answer) decide(chosen, chosen.write, answer);
}

byId('clear').onclick = clearDecided;
setInterval(tick, 500);
