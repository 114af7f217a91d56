// Unlocks the console, then keeps it up with the gate.
import { call, forgetKey, isRefusal, isRemote, setClock, signOut, trade, unlock } from './api.js';
import { byId, prose } from './draw.js';
import { refreshHistory, showSearch } from './history.js';
import { offerPlan, offerSteps } from './jobs.js';
import { offer, press, show } from './queue.js';
import { refreshSessions } from './sessions.js';

/** A gate that takes longer to say what is new is not called live. */
const PATIENCE_MS = 4000;

/** The fragment has a write's id, a search, or `ticket=TICKET`. The ticket leaves the address bar at once. */
function readLink() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const [id = ''] = location.hash
    .slice(1)
    .split('&')
    .filter((part) => /^\w{1,64}$/.test(part));
  const ticket = parts.get('ticket');
  if (ticket !== null) history.replaceState(null, '', id ? `#${id}` : location.pathname);
  return { id, ticket, parts };
}

function followLink() {
  const { id, parts } = readLink();
  /** @type {HTMLDialogElement} */ (byId('dialog')).close();
  if (id) show(id);
  else showSearch(parts);
}

/** @param {unknown} error */
function lock(error) {
  forgetKey();
  byId('command').textContent = `writegate console ${readLink().id}`;
  byId('cause').replaceChildren(...prose(error instanceof Error ? error.message : ''));
  byId('locked').hidden = false;
  byId('at-the-machine').hidden = isRemote;
  byId('console').hidden = byId('link').hidden = byId('sign-out').hidden = true;
  /** @type {HTMLDialogElement} */ (byId('dialog')).close();
  window.onhashchange = () => location.reload();
}

/** @param {string?} approver null if the gate does not answer */
function showLink(approver) {
  const words =
    approver === null ? 'the gate does not answer' : `live · ${isRemote ? approver : location.host}`;
  byId('link').hidden = false;
  byId('link').className = approver === null ? 'lost' : 'live';
  if (byId('link').textContent !== words) byId('link').textContent = words;
}

/**
 * Does `work` again and again, for as long as the key holds.
 * @param {number} pause in milliseconds @param {() => Promise<unknown>} work
 */
async function repeat(pause, work) {
  while (!byId('console').hidden) {
    try {
      await work();
    } catch (error) {
      if (isRefusal(error)) return lock(new Error('Its key has expired, or was revoked.'));
      showLink(null);
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** The last event that is on the page; null until what waits has been read. @type {number?} */
let after = null;

async function follow() {
  const news = await call(`console/news${after === null ? '' : `?after=${after}`}`, undefined, {
    patience: PATIENCE_MS,
  });
  setClock(news.now);
  if (news.has_plan) offerPlan('plan');
  // A gate that freezes now would hold up the next question.
  const doubt = setTimeout(showLink, 2 * PATIENCE_MS, null);
  /** @type {import('./card.js').Standing[]} */
  const writes = news.writes;
  await Promise.all([offerSteps(writes), ...writes.map(offer)]).finally(() => clearTimeout(doubt));
  showLink(news.approver);
  refreshHistory(news.seq !== after);
  after = news.seq;
}

function start() {
  byId('locked').hidden = true;
  byId('console').hidden = false;
  byId('sign-out').hidden = !isRemote;
  window.onhashchange = followLink;
  followLink();
  repeat(400, follow);
  repeat(2000, refreshSessions);
}

addEventListener('keydown', (event) => {
  const isTyping =
    event.target instanceof Element && event.target.matches('input:not([type=checkbox]), select');
  const isElsewhere = isTyping || byId('console').hidden || byId('dialog').hasAttribute('open');
  if (isElsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key !== '/') return press(event.key.toLowerCase());
  event.preventDefault();
  byId('search').querySelector('input')?.focus();
});

byId('sign-out').onclick = signOut;
byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const token = String(new FormData(form).get('token')).trim();
  form.reset();
  trade(token).then(start, lock);
};
unlock(readLink().ticket).then(start, lock);
