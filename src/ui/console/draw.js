// Every node is made here, and a string only ever becomes a text node.

/**
 * @typedef {{seq: number, id: string, session: string, time: string, by: string, state: string,
 *   method: string, effective_method?: string, url: string, expires?: string, staged?: boolean}} Write
 * @typedef {{change: string, sign: string, name: string, old: string?, value: string,
 *   tags: string[]}} ChangeRow
 * @typedef {{summary: string, rows: ChangeRow[], footer: string}} Changes
 * @typedef {{id: string, state: string, method: string, url: string, why: string, size: string,
 *   facts: string[][], differences: string[], fields: {name: string, value: string, tags: string[]}[],
 *   changes: Changes?, text: string?, hint: {why: string, rule: string}?}} Card
 */

const HIDDEN = String.raw`\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}`;
// One joiner or variation selector stays after visible text that is not ASCII: emoji and Persian need them.
const JOINS = String.raw`(?<=[^\p{ASCII}\p{White_Space}${HIDDEN}])[\p{Join_Control}\p{Variation_Selector}]`;
const UNSAFE = new RegExp(`(?!\n|${JOINS})[${HIDDEN}]`, 'gu');

/** Spells out the characters that would hide text or turn it round. @param {string} text */
const visible = (text) => text.replace(UNSAFE, (symbol) => `\\u{${symbol.codePointAt(0)?.toString(16)}}`);

/** @param {string} name a tag, then classes after dots @param {...(Node | string | false | null)} children */
export function node(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children) if (child) made.append(typeof child === 'string' ? visible(child) : child);
  return made;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} code */
export const spaced = (code) => code.replaceAll('_', ' ');

/** @param {string} time */
export const clock = (time) => node('time', new Date(time).toLocaleTimeString([], { hourCycle: 'h23' }));

let fading = 0;

/** Tells of a failure or a warning, over the page, so that nothing on it moves. @param {unknown} what */
export function tell(what) {
  byId('notice').replaceChildren(node('span', what instanceof Error ? what.message : String(what)));
  clearTimeout(fading);
  fading = setTimeout(() => byId('notice').replaceChildren(), 12_000);
}

/** @param {string[]} tags */
const drawTags = (tags) => tags.flatMap((tag) => [' ', node('span.tag', tag)]);

/** @param {Changes} changes */
function drawChanges({ summary, rows, footer }) {
  const drawn = rows.map(({ change, sign, name, old, value, tags }) =>
    node(
      `tr.${change}`,
      node('th', node('b', sign), ' ', name),
      node('td', old && node('del', old), old && ' → ', node('bdi', value), ...drawTags(tags)),
    ),
  );
  return node('div.changes', node('p', summary), node('table', ...drawn), node('p', footer));
}

/** @param {Card} shown */
export function drawCard(shown) {
  const { id, state, method, url, why, facts, differences, changes, fields, text, size, hint } = shown;
  const rows = fields.map(({ name, value, tags }) =>
    node('tr', node('th', name), node('td', value, ...drawTags(tags))),
  );
  const unlike = differences.map((line) => node('li', line));
  const card = node(
    'section.card',
    node('p.standing', node('b.state', spaced(state)), node('span', why)),
    node('h2', node('b.method', method), ' ', url),
    node('dl', ...facts.map(([label, value]) => node('div', node('dt', label), node('dd', value)))),
    unlike.length > 0 && node('div.differences', node('b', 'Not as planned'), node('ul', ...unlike)),
    changes && drawChanges(changes),
    node('table', ...rows),
    text && node('pre', text),
    hint && node('aside', node('p', `${hint.why}:`), node('pre', hint.rule)),
    node('footer', node('span', size), node('span', id)),
  );
  card.dataset.state = state;
  return card;
}
