// The latest writes, newest first. A row opens to the write's card.
import { call } from './api.js';
import { byId, clock, drawCard, node, spaced, tell } from './draw.js';

export const MOST_ROWS = 300;

/** Oldest first. @type {Map<string, HTMLElement>} */
const rows = new Map();

/** @param {import('./draw.js').Write} write */
export function note({ id, state, method, effective_method, url, time }) {
  const row = rows.get(id) ?? add(id);
  const shown = effective_method ? `${effective_method} (sent as ${method})` : method;
  const request = node('span.request', node('b', shown), ' ', url);
  const summary = /** @type {HTMLElement} */ (row.firstChild);
  summary.dataset.state = state;
  summary.replaceChildren(clock(time), node('b.state', spaced(state)), request);
  fill(row, id);
}

/** @param {string} id */
function add(id) {
  const row = node('details', node('summary'), node('div'));
  row.ontoggle = () => fill(row, id);
  rows.set(id, row);
  byId('timeline').prepend(row);
  if (rows.size > MOST_ROWS) {
    const [[oldest, gone]] = rows;
    gone.remove();
    rows.delete(oldest);
  }
  return row;
}

/** @param {HTMLElement} row @param {string} id */
function fill(row, id) {
  if (!row.hasAttribute('open')) return;
  call(`console/writes/${encodeURIComponent(id)}`).then(
    (card) => row.lastChild?.replaceWith(drawCard(card)),
    tell,
  );
}
