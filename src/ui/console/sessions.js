// The open sessions, and whose turn it is in each.
import { call, secondsUntil } from './api.js';
import { drawContext } from './card.js';
import { byId, clock, minutes, node, tell } from './draw.js';
import { button } from './guard.js';
import { offerPlan } from './jobs.js';

/**
 * @typedef {{id: string, mode: string, holder: string, state: string, opened: string, turn_ends?: string,
 *   context: import('./card.js').Context, here: boolean, planned: boolean}} Session
 */

/** By all that a row shows, so that one which has not changed stays. @type {Map<string, HTMLElement>} */
let rows = new Map();

export async function refreshSessions() {
  /** @type {Session[]} */
  const all = await call('console/sessions');
  const open = all.filter(({ state }) => state === 'open').sort((a, b) => a.opened.localeCompare(b.opened));
  for (const { id, planned } of open) if (planned) offerPlan(id);
  const keys = open.map(({ context, holder, turn_ends }) => JSON.stringify([context, holder, turn_ends]));
  if (String(keys) === String([...rows.keys()])) return;
  rows = new Map(keys.map((key, at) => [key, rows.get(key) ?? draw(open[at])]));
  byId('sessions').replaceChildren(...rows.values());
  byId('session-ids').replaceChildren(...all.map(({ id }) => node('option', id)));
  tick();
}

/** @param {Session} session */
function draw({ id, mode, holder, opened, turn_ends, context, here }) {
  const isPerson = holder === 'person';
  const label = isPerson ? 'Give back to the guard' : 'Hand to a person';
  const command = node('code', `writegate session gate ${id} --${isPerson ? 'guard' : 'person'}`);
  const left = node('p.turn');
  left.dataset.ends = turn_ends;
  const row = node(
    'div.session',
    drawContext(context),
    node('p.faint', node('span.tag', mode), ' since ', clock(opened)),
    node(
      `p.${isPerson ? 'person' : 'guard'}`,
      isPerson ? "A person's turn: writes are sent" : 'The guard has the browser',
    ),
    !!turn_ends && left,
    here
      ? button('turn', label, () => handOver(id, isPerson ? 'guard' : 'person').catch(tell))
      : node('div.faint', 'It belongs to another gate process. To hand it over: ', command),
  );
  row.dataset.id = id;
  return row;
}

function tick() {
  for (const left of byId('sessions').querySelectorAll('p')) {
    if (left.dataset.ends) left.textContent = `${minutes(Math.max(secondsUntil(left.dataset.ends), 0))} left`;
  }
}

/** @param {string} id @param {string} holder */
async function handOver(id, holder) {
  const question = `Hand ${id} to a person? For ten minutes its writes are sent without asking, also those that a page retries.`;
  if (holder === 'person' && !confirm(question)) return;
  const { warnings } = await call(`sessions/${encodeURIComponent(id)}/gate`, { holder });
  if (warnings.length > 0) tell(warnings.join('; '));
  await refreshSessions();
}

setInterval(tick, 500);
