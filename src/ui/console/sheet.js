// A job's table: a group for each action, and a row for each write, which can be selected.
import { drawChange } from './card.js';
import { breakable, node, quiet, spaced } from './draw.js';

/**
 * @typedef {{id: string, number: number, state: string, cells: {column: number, text: string, stands_out: boolean}[],
 *   outliers: string[], links: string[], changes: import('./card.js').ChangeRow[], more_changes: number}} Line
 * @typedef {{title: string, shared: string[][], columns: string[], rows: Line[]}} Group
 * @typedef {{line: Line, body: HTMLElement, box: HTMLInputElement, badge: HTMLElement}} Row
 * @typedef {{open: (line: Line) => void, selected: () => void}} Listeners
 */

/** More shared values are folded away. */
const MAX_SHARED = 12;
const ROWS_A_FRAME = 50;

/** @param {string} ariaLabel */
const checkbox = (ariaLabel) =>
  Object.assign(document.createElement('input'), { type: 'checkbox', ariaLabel });

/** @param {string[][]} values */
const drawShared = (values) =>
  node('dl', ...values.map(([name, value]) => node('div', node('dt', name), node('dd', value))));

/** @param {Line} line @param {number} columns @param {Listeners} listeners @returns {Row} */
function drawRow(line, columns, { open }) {
  const [box, badge] = [checkbox(`Select write ${line.number}`), node('b.state')];
  const cells = Array.from({ length: Math.max(columns, 1) }, () => node('td'));
  for (const { column, text, stands_out } of line.cells)
    cells[column].append(node(stands_out ? 'mark' : 'bdi', text));
  const opener = Object.assign(
    quiet(String(line.number), () => open(line)),
    { ariaLabel: `Open write ${line.number}` },
  );
  const body = node('tbody', node('tr', node('td', box), node('th', opener), node('td', badge), ...cells));
  const notes = [
    ...line.outliers.map((words) => node('p.outlier', words)),
    ...line.links.map((words) => node('p.faint', words)),
    ...line.changes.map((row) => node('p', node('b', row.sign), ` ${row.name}: `, ...drawChange(row))),
    ...(line.more_changes ? [node('p.faint', `${line.more_changes} more changes are on its card`)] : []),
  ];
  const span = (/** @type {HTMLElement} */ cell, /** @type {number} */ colSpan) =>
    Object.assign(cell, { colSpan });
  if (notes.length)
    body.append(node('tr.notes', span(node('td'), 2), span(node('td', ...notes), cells.length + 1)));
  body.dataset.id = line.id;
  return { line, body, box, badge };
}

/** With Shift, a click selects all from the last one. @param {Row[]} rows @param {HTMLInputElement} all */
function wire(rows, all) {
  const set = (/** @type {Row[]} */ some, /** @type {boolean} */ checked) => {
    for (const { box } of some) box.checked = checked && !box.disabled;
  };
  let last = 0;
  rows.forEach(({ box }, at) => {
    box.onclick = ({ shiftKey }) => {
      if (shiftKey) set(rows.slice(Math.min(at, last), Math.max(at, last) + 1), box.checked);
      all.checked &&= box.checked;
      last = at;
    };
  });
  all.onclick = () => set(rows, all.checked);
}

/** @param {Group[]} groups @param {Listeners} listeners */
export function drawSheet(groups, listeners) {
  /** @type {Row[]} */
  const rows = [];
  const sections = groups.map(({ title, shared, columns, rows: lines }) => {
    const [own, all] = [
      lines.map((line) => drawRow(line, columns.length, listeners)),
      checkbox(`Select all of ${title}`),
    ];
    wire(own, all);
    rows.push(...own);
    const names = columns.length ? columns.map((name) => node('th', name)) : [node('td')];
    const head = node(
      'tr',
      node('td.select', all),
      node('th.number', '#'),
      node('th.standing-of', 'state'),
      ...names,
    );
    const wide = node('div.wide', node('table', node('thead', head), ...own.map(({ body }) => body)));
    wide.style.setProperty('--columns', String(columns.length));
    const rest = shared.slice(MAX_SHARED);
    return node(
      'section',
      node('h4', ...breakable(title), ' ', node('span.tag', `×${lines.length}`)),
      drawShared(shared.slice(0, MAX_SHARED)),
      rest.length > 0 &&
        node('details.all', node('summary', `show all ${shared.length} values`), drawShared(rest)),
      wide,
    );
  });
  const sheet = Object.assign(node('div.sheet', ...sections), { onchange: listeners.selected });
  return { sheet, rows: rows.sort((a, b) => a.line.number - b.line.number) };
}

/** The states that are still to be drawn, each with its reason. @type {Map<Row, string[]>} */
const undrawn = new Map();
let frame = 0;

/** @param {Row} row @param {string} state @param {boolean} mayBeSelected @param {string} why */
export function setState(row, state, mayBeSelected, why) {
  if (row.body.dataset.state === state) undrawn.delete(row);
  else undrawn.set(row, [state, why]);
  row.box.disabled = !mayBeSelected;
  row.box.checked &&= mayBeSelected;
}

/** Some in each frame, since laying out a thousand rows at once would stall the page. */
export function drawStates() {
  for (const [row, [state, why]] of [...undrawn].slice(0, ROWS_A_FRAME)) {
    row.body.dataset.state = state;
    Object.assign(row.badge, { textContent: spaced(state), title: why });
    undrawn.delete(row);
  }
  cancelAnimationFrame(frame);
  if (undrawn.size > 0) frame = requestAnimationFrame(drawStates);
}
