// The cards that wait for a person. No card may take an answer that was meant for another, so:
// - a key answers the card that has the focus, and only the person moves the focus;
// - a new card goes last, and a decided one keeps its place while any other waits;
// - a card that has just appeared or moved takes no click.
import { call } from './api.js';
import { byId, drawCard, node, tell } from './draw.js';

/**
 * @typedef {import('./draw.js').Write} Write
 * @typedef {{label: string, key: string, verb: string, body: object}} Answer
 * @typedef {{write: Write, slot: HTMLElement, left: HTMLElement, top: number, timer: number,
 *   decided: number, busy: boolean, linked: boolean}} Entry
 */

const STILL_MS = 1000;
const LINGER_MS = 4000;
const APPROVE = { label: 'Approve', key: 'a', verb: 'approve', body: {} };
const DENY = { label: 'Deny', key: 'd', verb: 'deny', body: {} };

/** @type {Record<string, Answer[]>} */
const ANSWERS = {
  held: [DENY, APPROVE],
  abandoned: [DENY, { ...APPROVE, label: 'Approve a retry' }],
  unknown: [
    { label: 'It did not', key: '', verb: 'resolve', body: { applied: false } },
    { label: 'It took effect', key: '', verb: 'resolve', body: { applied: true } },
  ],
};

/** In the order of the page. @type {Map<string, Entry>} */
const entries = new Map();
const sizes = new ResizeObserver(guardMoved);
/** Cards are drawn one at a time, so that they keep their order. */
let drawing = Promise.resolve();

/** @param {Write} write */
const secondsLeft = ({ expires }) => Math.ceil((Date.parse(expires ?? '') - Date.now()) / 1000);

/** @param {Write} write @returns {Answer[]} */
const answers = (write) =>
  ((write.state === 'unknown' || secondsLeft(write) > 0) && ANSWERS[write.state]) || [];

/** Takes a write as it now stands. A `linked` one is shown whatever its state. @param {Write} write */
export function offer(write, linked = false) {
  drawing = drawing.then(() => draw(write, linked)).catch(tell);
}

/** @param {Write} write @param {boolean} linked */
async function draw(write, linked) {
  const known = entries.get(write.id);
  if (known ? write.seq > known.write.seq : linked || answers(write).length > 0) {
    const card = await call(`console/writes/${encodeURIComponent(write.id)}`);
    // The write has moved on already, and its next event draws it.
    if (card.state !== write.state && !linked) return;
    const entry = known ?? enter(write);
    const hadFocus = entry.slot.contains(document.activeElement);
    entry.write = write;
    entry.decided = 0;
    card.facts.push(['session', write.by === 'approver' ? write.session : `${write.session} of ${write.by}`]);
    entry.slot.replaceChildren(drawCard(card), actions(entry));
    entry.slot.dataset.state = card.state;
    if (hadFocus) entry.slot.focus({ preventScroll: true });
    tick();
  }
  const entry = entries.get(write.id);
  if (entry && linked) {
    entry.linked = true;
    entry.slot.scrollIntoView({ block: 'nearest' });
    guard(entry);
  }
}

/** @param {Write} write @returns {Entry} */
function enter(write) {
  const slot = node('article.slot');
  slot.tabIndex = 0;
  slot.dataset.id = write.id;
  const entry = {
    write,
    slot,
    left: node('span.left'),
    top: 0,
    timer: 0,
    decided: 0,
    busy: false,
    linked: false,
  };
  entries.set(write.id, entry);
  byId('queue').append(slot);
  sizes.observe(slot);
  guard(entry);
  return entry;
}

/** @param {Entry} entry */
function actions(entry) {
  const buttons = answers(entry.write).map((answer) => {
    const button = node(
      `button.${answer.verb}`,
      answer.label,
      answer.key && node('kbd', answer.key.toUpperCase()),
    );
    button.onclick = () => decide(entry, answer);
    return button;
  });
  return node('div.actions', entry.left, ...buttons);
}

/** @param {Entry} entry @param {Answer} answer */
async function decide(entry, { verb, body }) {
  if (entry.busy) return;
  entry.busy = true;
  await call(`writes/${encodeURIComponent(entry.write.id)}/${verb}`, body).then(offer, tell);
  await drawing;
  entry.busy = false;
}

/** @param {Entry} entry */
function guard(entry) {
  entry.slot.classList.add('moving');
  clearTimeout(entry.timer);
  entry.timer = setTimeout(() => entry.slot.classList.remove('moving'), STILL_MS);
}

function guardMoved() {
  for (const entry of entries.values()) {
    if (entry.top !== entry.slot.offsetTop) guard(entry);
    entry.top = entry.slot.offsetTop;
  }
}

function clearDecided() {
  for (const [id, { slot, decided }] of entries) {
    if (!decided) continue;
    sizes.unobserve(slot);
    slot.remove();
    entries.delete(id);
  }
  guardMoved();
  tick();
}

/** @param {Write} write */
function timeLeft(write) {
  if (write.state === 'unknown') return 'Look at the site. Did it take effect?';
  const seconds = secondsLeft(write);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')} left`;
}

function tick() {
  const all = [...entries.values()];
  for (const entry of all) {
    const waits = answers(entry.write).length > 0;
    if (!waits && !entry.decided) {
      entry.decided = Date.now();
      entry.slot.lastChild?.replaceWith(actions(entry));
    }
    entry.slot.classList.toggle('decided', !waits);
    entry.left.classList.toggle('soon', waits && secondsLeft(entry.write) <= 15);
    entry.left.textContent = waits ? timeLeft(entry.write) : 'No longer waiting';
  }
  const waiting = all.filter(({ decided }) => !decided).length;
  byId('count').textContent = waiting ? String(waiting) : '';
  byId('clear').hidden = waiting === all.length;
  document.title = waiting ? `(${waiting}) writegate` : 'writegate';
  const isStale = (/** @type {Entry} */ { decided, linked }) =>
    decided && !linked && Date.now() - decided > LINGER_MS;
  if (all.length > 0 && all.every(isStale)) clearDecided();
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const all = [...entries.values()];
  const at = all.findIndex(({ slot }) => slot.contains(document.activeElement));
  const onward = { j: all.slice(at + 1), k: all.slice(0, at < 0 ? undefined : at).reverse() }[key];
  onward?.find(({ decided }) => !decided)?.slot.focus();
  if (key === 'c') clearDecided();
  const answer = at >= 0 && answers(all[at].write).find((answer) => answer.key === key);
  if (answer) decide(all[at], answer);
}

addEventListener('keydown', press);
byId('clear').onclick = clearDecided;
setInterval(tick, 500);
