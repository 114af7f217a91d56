// The open sessions, and whose turn it is in each.
import { call } from './api.js';
import { byId, clock, node, tell } from './draw.js';

/** @typedef {{id: string, mode: string, holder: string, state: string, opened: string, opened_by: string, here: boolean}} Session */

let shown = '';

export async function refreshSessions() {
  /** @type {Session[]} */
  const all = await call('console/sessions');
  const open = all.filter(({ state }) => state === 'open').sort((a, b) => a.opened.localeCompare(b.opened));
  if (JSON.stringify(open) === shown) return;
  shown = JSON.stringify(open);
  byId('sessions').replaceChildren(...open.map(draw));
}

/** @param {Session} session */
function draw(session) {
  const { id, mode, holder, opened, opened_by, here } = session;
  const isPerson = holder === 'person';
  const button = node('button', isPerson ? 'Give back to the guard' : 'Hand to a person');
  button.onclick = () => handOver(id, isPerson ? 'guard' : 'person').catch(tell);
  const command = node('code', `writegate session gate ${id} --${isPerson ? 'guard' : 'person'}`);
  const row = node(
    'div.session',
    node('p', node('span.request', id), node('span.tag', mode)),
    node('p.faint', node('span', 'opened ', clock(opened), ` by ${opened_by}`)),
    node(
      `p.${isPerson ? 'person' : 'guard'}`,
      isPerson ? "A person's turn: writes are sent" : 'The guard has the browser',
    ),
    here ? button : node('div.faint', 'It belongs to another gate process. To hand it over: ', command),
  );
  row.dataset.id = id;
  return row;
}

/** @param {string} id @param {string} holder */
async function handOver(id, holder) {
  const question = `Hand ${id} to a person? For ten minutes its writes are sent without asking, also those that a page retries.`;
  if (holder === 'person' && !confirm(question)) return;
  const { warnings } = await call(`sessions/${encodeURIComponent(id)}/gate`, { holder });
  if (warnings.length > 0) tell(warnings.join('; '));
  await refreshSessions();
}
