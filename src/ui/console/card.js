// One write, as a person reads it.
import { call } from './api.js';
import { block, breakable, link, node, prose, quiet, spaced } from './draw.js';
import { offerRule } from './rules.js';

/**
 * @typedef {{seq: number, id: string, session: string, state: string, reason: string, why: string, status: number?,
 *   expires: string?, applied: boolean?, staged: boolean, point: string?}} Standing
 * @typedef {{session: string, title: string?, agent: string, site: string?}} Context
 * @typedef {{change: string, sign: string, name: string, old: string?, value: string,
 *   tags: string[]}} ChangeRow
 * @typedef {{summary: string, rows: ChangeRow[], footer: string}} Changes
 * @typedef {{id: string, state: string, method: string, url: string, why: string, size: string,
 *   facts: string[][], differences: string[][], changes: Changes?, text: string?, all: string?,
 *   fields: {name: string, value: string, whole: string?, tags: string[]}[], hint: {why: string, rule: string}?,
 *   standing: Standing, context: Context?, may_have_picture: boolean, takes_a_rule: boolean}} Card
 */

/** @param {string} id @param {string} [plan] the job in whose plan it is a point @returns {Promise<Card>} */
export const fetchCard = (id, plan) =>
  call(`console/writes/${encodeURIComponent(id)}${plan ? `?${new URLSearchParams({ plan })}` : ''}`);

/** @param {string[]} tags */
const drawTags = (tags) => tags.flatMap((tag) => [' ', node('span.tag', tag)]);

/** @param {string?} text */
const showAll = (text) => text && node('details.all', node('summary', 'show all'), block(text));

/** Before and after. @param {ChangeRow} row */
export const drawChange = ({ old, value, tags }) => [
  old && node('del', old),
  old && ' → ',
  node('bdi', value),
  ...drawTags(tags),
];

/** @param {Changes} changes */
function drawChanges({ summary, rows, footer }) {
  const drawn = rows.map((row) =>
    node(`tr.${row.change}`, node('th', node('b', row.sign), ' ', row.name), node('td', ...drawChange(row))),
  );
  return node('div.changes', node('p', summary), node('table', ...drawn), node('p', footer));
}

/** A session by its task, agent and site. @param {Context} context */
export function drawContext({ session, title, agent, site }) {
  const facts = [agent === 'approver' ? 'opened by an approver' : `agent ${agent}`, site].filter(Boolean);
  const history = link(session, `#${new URLSearchParams({ session })}`);
  return node('p.context', title && node('b', title), node('span', `${facts.join(' · ')} · `, history));
}

/** Its room is kept from the start, so that nothing moves when it comes. @param {string} id */
function drawPicture(id) {
  const frame = node('div.picture', 'Taking a picture of the page…');
  /** @param {number} tries */
  const load = async (tries) => {
    const { jpeg } = await call(`console/writes/${encodeURIComponent(id)}/picture`).catch(() => ({}));
    const alt = 'The page, just after it made this write';
    if (jpeg)
      frame.replaceChildren(Object.assign(node('img'), { src: `data:image/jpeg;base64,${jpeg}`, alt }));
    else if (tries > 0) setTimeout(load, 700, tries - 1);
    else frame.replaceChildren('There is no picture of this page.');
  };
  load(10);
  return frame;
}

/** @param {Card} shown */
export function drawCard(shown) {
  const { id, state, method, url, why, facts, differences, changes, fields, text, size, hint } = shown;
  const rows = fields.map(({ name, value, whole, tags }) =>
    node('tr', node('th', name), node('td', value, ...drawTags(tags), showAll(whole))),
  );
  const unlike = differences.map(([line, remedy]) => node('li', line, ...prose(remedy)));
  const fact = (/** @type {string[]} */ [label, value]) =>
    node('div', node('dt', label), node('dd', ...breakable(value)));
  const rules = [
    quiet('This only reads', () => offerRule(id, 'reads')),
    quiet('This is noise', () => offerRule(id, 'noise')),
  ];
  const card = node(
    'section.card',
    shown.context && drawContext(shown.context),
    node('p.standing', node('b.state', spaced(state)), node('span', ...prose(why))),
    node('h2', node('b.method', method), ' ', ...breakable(url)),
    node('dl', ...facts.map(fact)),
    unlike.length > 0 && node('div.differences', node('b', 'Not as planned'), node('ul', ...unlike)),
    changes && drawChanges(changes),
    node('table', ...rows),
    showAll(shown.all),
    text && block(text),
    shown.may_have_picture && drawPicture(id),
    hint && node('div.hint', node('p', ...prose(hint.why), ':'), node('pre', hint.rule)),
    node(
      'footer',
      node('span', size),
      shown.takes_a_rule && node('span.rules', ...rules),
      link(id, `#${id}`),
    ),
  );
  card.dataset.state = state;
  return card;
}
