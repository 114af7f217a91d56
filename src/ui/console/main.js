// Unlocks the console, then keeps it up with the gate.
import { call, lines, Problem, unlock } from './api.js';
import { byId, tell } from './draw.js';
import { offerStep } from './jobs.js';
import { offer } from './queue.js';
import { refreshSessions } from './sessions.js';
import { MOST_ROWS, note } from './timeline.js';

/** The fragment is `WRITE_ID`, `ticket=TICKET`, or both. The ticket leaves the address bar at once. */
function readLink() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const id = [...parts.keys()].find((name) => name !== 'ticket' && /^\w{1,64}$/.test(name)) ?? '';
  history.replaceState(null, '', id ? `/#${id}` : '/');
  return { id, ticket: parts.get('ticket') };
}

/** @param {import('./draw.js').Write} write */
function take(write, linked = false) {
  if (write.staged) offerStep(write);
  if (!write.staged || write.state === 'unknown' || (linked && write.state !== 'staged'))
    offer(write, linked);
}

/** @param {string} id */
const show = async (id) => id && call(`writes/${id}`).then((write) => take(write, true), tell);

/** @param {unknown} error */
function lock(error) {
  byId('command').textContent = `writegate console ${readLink().id}`;
  byId('cause').textContent = error instanceof Error ? error.message : '';
  byId('locked').hidden = false;
  byId('console').hidden = byId('link').hidden = true;
  window.onhashchange = () => location.reload();
}

/** @param {boolean} isLive */
function showLink(isLive) {
  byId('link').hidden = false;
  byId('link').className = isLive ? 'live' : 'lost';
  byId('link').textContent = isLive ? `live · ${location.host}` : 'the gate does not answer';
}

/** Does `work` again two seconds after it ends, for as long as the key holds. @param {() => Promise<void>} work */
async function repeat(work) {
  for (;;) {
    try {
      await work();
    } catch (error) {
      if (error instanceof Problem && error.status === 401) return lock(new Error('The gate was restarted.'));
      showLink(false);
    }
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

/** The last event seen; null until the past has been read. @type {number?} */
let after = null;

async function follow() {
  if (after === null) {
    let last = 0;
    for await (const batch of lines(`events?latest=${MOST_ROWS}`)) {
      batch.forEach(note);
      last = batch.at(-1)?.seq ?? last;
    }
    // Read after the events, so that whatever changes meanwhile is in the stream.
    for (const write of [...(await call('pending')), ...(await call('unknown'))]) take(write);
    after = last;
  }
  for await (const batch of lines(`events?follow=true&after=${after}`)) {
    for (const write of batch) {
      note(write);
      take(write);
      after = write.seq;
    }
  }
}

const { id, ticket } = readLink();
unlock(ticket).then(async () => {
  byId('console').hidden = false;
  window.onhashchange = () => show(readLink().id);
  await show(id);
  repeat(follow);
  repeat(() => refreshSessions().then(() => showLink(true)));
}, lock);
