// The whole ledger, newest first, searched and paged. The address holds the search, so a link to it lasts.
import { call } from './api.js';
import { drawCard, fetchCard } from './card.js';
import { breakable, byId, clock, link, node, prose, spaced, tell } from './draw.js';

/** @typedef {{id: string, seq: number, time: string, state: string, method: string, effective_method?: string, url: string}} Write */

const NAMES = ['q', 'state', 'session', 'from', 'to', 'before'];
const STATES =
  'sent blocked held staged approved denied expired abandoned sending not_sent unknown resolved replayed unseen';
const form = /** @type {HTMLFormElement} */ (byId('search'));
const field = (/** @type {string} */ name) =>
  /** @type {HTMLInputElement?} */ (form.elements.namedItem(name));

let search = new URLSearchParams();
/** Counts the requests, so that a slow answer does not replace a later one. */
let asked = 0;
let isLoading = false;
let isStale = true;
/** @type {Map<string, HTMLElement>} */
let rows = new Map();

/** Shows the search that a link names. @param {URLSearchParams} parts */
export async function showSearch(parts) {
  search = new URLSearchParams([...parts].filter(([name, value]) => NAMES.includes(name) && value));
  for (const name of NAMES) Object.assign(field(name) ?? {}, { value: search.get(name) ?? '' });
  if (search.size > 0) byId('pages').replaceChildren('Searching…');
  await load();
  if (search.size > 0) byId('history').scrollIntoView();
}

/** Follows the ledger, unless a person is reading or searching. @param {boolean} hasChanged */
export function refreshHistory(hasChanged) {
  isStale ||= hasChanged;
  const isInUse =
    byId('timeline').querySelector('details[open]') || byId('history').contains(document.activeElement);
  if (isStale && !isLoading && search.size === 0 && !isInUse) load();
}

/** A day in the form is one by this browser's clock. */
function query() {
  const { from, to, ...rest } = Object.fromEntries(search);
  const midnight = (/** @type {string} */ day, later = 0) => {
    const date = new Date(`${day}T00:00`);
    date.setDate(date.getDate() + later);
    return date.toJSON() ?? day;
  };
  return new URLSearchParams({
    ...rest,
    ...(from && { since: midnight(from) }),
    ...(to && { until: midnight(to, 1) }),
  });
}

async function load() {
  const own = ++asked;
  [isLoading, isStale] = [true, false];
  const found = await call(`writes?${query()}`).catch((error) => ({ error }));
  if (own !== asked) return;
  isLoading = false;
  if (found.error) {
    isStale = true;
    if (search.size > 0) byId('timeline').replaceChildren();
    byId('timeline').dataset.empty = 'Nothing was searched.';
    return byId('pages').replaceChildren(node('span', ...prose(found.error.message)));
  }
  /** @type {Write[]} */
  const writes = found.writes;
  const key = (/** @type {Write} */ { id, seq }) => `${id} ${seq}`;
  rows = new Map(writes.map((write) => [key(write), rows.get(key(write)) ?? drawRow(write)]));
  byId('timeline').replaceChildren(...rows.values());
  byId('timeline').dataset.empty = search.size > 0 ? 'No write fits.' : 'No writes yet.';
  const { before, ...rest } = Object.fromEntries(search);
  const page = (/** @type {string} */ label, more = {}) =>
    link(label, `#${new URLSearchParams({ ...rest, ...more })}`);
  const end = found.next
    ? page('Older writes', { before: found.next })
    : writes.length > 0 && 'These are the oldest.';
  byId('pages').replaceChildren(node('span', !!before && page('Newest writes')), node('span', end));
}

/** A row opens to the write's card. @param {Write} write */
function drawRow({ id, state, method, effective_method, url, time }) {
  const shown = effective_method ? `${effective_method} (sent as ${method})` : method;
  const request = node('span.request', node('b', shown), ' ', ...breakable(url));
  const summary = node('summary', clock(time), node('b.state', spaced(state)), request);
  summary.dataset.state = state;
  const row = node('details', summary, node('div'));
  row.ontoggle = () =>
    row.hasAttribute('open') &&
    fetchCard(id).then((card) => row.lastChild?.replaceWith(drawCard(card)), tell);
  return row;
}

field('state')?.append(
  ...STATES.split(' ').map((value) => Object.assign(node('option', spaced(value)), { value })),
);
form.onsubmit = (event) => {
  event.preventDefault();
  const filled = NAMES.map((name) => [name, field(name)?.value.trim() ?? '']).filter(([, value]) => value);
  const parts = new URLSearchParams(filled);
  history.pushState(null, '', `#${parts}`);
  showSearch(parts);
};
