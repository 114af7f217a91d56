// A whole job: a session's staged writes, the plan that it commits, or the plan in a file. An approval names the writes
// that were on the page, and a job that has just changed takes no click.
import { call, Problem, secondsUntil } from './api.js';
import { drawCard, drawContext, fetchCard } from './card.js';
import { byId, counted, minutes, node, openDialog, prose, quiet, spaced, tell } from './draw.js';
import { button, unsettle, watch } from './guard.js';
import { drawSheet, drawStates, setState } from './sheet.js';

/**
 * @typedef {import('./card.js').Standing} Standing
 * @typedef {import('./sheet.js').Row} Row
 * @typedef {{name: string, kind: string, file: string?, rows: Row[], standings: Map<string, Standing>, used: Set<string>,
 *   parts: Record<string, HTMLElement>, offered: string, warned: number, busy: boolean, isStale: boolean}} Job
 */

/** By session, and `plan` for a file. @type {Map<string, Job>} */
const jobs = new Map();
const WAITING = ['staged', 'planned'];

/** Takes the writes that have changed. @param {Standing[]} writes */
export async function offerSteps(writes) {
  const changed = new Set();
  for (const write of writes) {
    if (write.state === 'staged' && !jobs.has(write.session)) enter(write.session);
    const job = jobs.get(write.session);
    const id = job?.kind === 'committing' ? write.point : write.staged && write.id;
    if (!job || !id) continue;
    job.isStale ||= job.kind === 'staged' && !job.standings.has(id);
    note(job, id, write);
    changed.add(job);
  }
  for (const job of jobs.values()) {
    if (job.isStale) await load(job);
    else if (changed.has(job)) update(job);
  }
}

/** @param {string} name a session that commits a plan, or `plan` */
export function offerPlan(name) {
  if (!jobs.has(name)) enter(name);
}

/** @param {Job} job @param {string} id @param {Standing} write */
function note(job, id, write) {
  const known = job.standings.get(id);
  // A repeat of a point that has left does not take its place.
  const hasLeft = known && known.id !== write.id && ['sending', 'sent', 'unknown'].includes(known.state);
  if (!hasLeft && write.seq >= (known?.seq ?? 0)) job.standings.set(id, write);
}

/** @param {string} name */
function enter(name) {
  const parts = {
    context: node('div'),
    title: node('h3'),
    sheet: node('div'),
    warnings: node('ul.warnings'),
    selection: node('div.selection'),
    actions: node('div.actions'),
    left: node('span.left'),
    box: node('section.job'),
  };
  const { box, context, title, sheet, warnings, selection, actions } = parts;
  box.append(context, title, sheet, node('div.answers', warnings, selection, actions));
  const rest = { rows: [], standings: new Map(), used: new Set(), offered: '', warned: 0, busy: false };
  jobs.set(name, { name, kind: 'staged', file: null, parts, isStale: true, ...rest });
  byId('jobs').append(box);
}

/** @param {Job} job */
async function load(job) {
  const shown = await call(`console/jobs/${encodeURIComponent(job.name)}`).catch((error) => {
    if (error.status !== 400) throw error;
    job.isStale = false;
    showWarnings(job, [error.message]);
  });
  if (!shown) return;
  const selected = new Set(idsOf(job, ({ box }) => box.checked));
  const open = async (/** @type {import('./sheet.js').Line} */ { id, number }) => {
    const card = await fetchCard(id, job.kind === 'staged' ? undefined : job.name).catch(tell);
    if (card) openDialog(`Write ${number} of ${job.rows.length}`, drawCard(card));
  };
  const { sheet, rows } = drawSheet(shown.sheet.groups, { open, selected: () => offerSelection(job) });
  for (const { box, line } of rows) box.checked = selected.has(line.id);
  Object.assign(job, { kind: shown.kind, file: shown.file, rows, used: new Set(shown.used), isStale: false });
  for (const write of shown.standings) note(job, shown.kind === 'staged' ? write.id : write.point, write);
  job.parts.context.replaceChildren(shown.context ? drawContext(shown.context) : '');
  job.parts.sheet.replaceChildren(sheet);
  showWarnings(job, shown.warnings);
  update(job);
}

/** In the job's order. @param {Job} job @param {(row: Row) => boolean} fits */
const idsOf = (job, fits) => job.rows.filter(fits).map(({ line }) => line.id);

/** @param {Job} job @param {string} id */
function stateOf(job, id) {
  const write = job.standings.get(id);
  if (write?.state === 'sent' && (write.status ?? 0) >= 400) return 'refused';
  return write?.state ?? (job.used.has(id) ? 'used' : 'planned');
}

/** @param {Job} job */
function update(job) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const row of job.rows) {
    const state = stateOf(job, row.line.id);
    setState(
      row,
      state,
      job.kind !== 'committing' && WAITING.includes(state),
      job.standings.get(row.line.id)?.why ?? '',
    );
    counts.set(state, (counts.get(state) ?? 0) + 1);
  }
  drawStates();
  const ids = idsOf(job, ({ box }) => !box.disabled);
  const isUnderWay = counts.has('approved') || counts.has('sending');
  const odd = job.rows.filter(({ line }) => line.outliers.length > 0).length;
  const standing = ids.length
    ? `${counted(ids.length, 'write')} staged`
    : isUnderWay
      ? 'being sent'
      : 'ended';
  const title = job.kind === 'staged' ? `Job: ${standing}` : `Plan of ${counted(job.rows.length, 'write')}`;
  const tally = [...counts]
    .filter(([state]) => state !== 'staged')
    .map(([state, count]) => `${count} ${spaced(state)}`);
  if (odd) tally.push(counted(odd, 'outlier'));
  job.parts.title.replaceChildren(node('span', title), ' ', node('span.faint', tally.join(' · ')));
  const offered = `${isUnderWay} ${ids}`;
  if (offered !== job.offered) offerAnswers(job, ids, isUnderWay);
  job.offered = offered;
  caption(job);
  watch();
}

/** @param {Job} job @param {string[]} ids those that are undecided @param {boolean} isUnderWay */
function offerAnswers(job, ids, isUnderWay) {
  const clear = () => {
    // A plan's session would bring it back, so it is only hidden.
    job.parts.box.remove();
    if (job.kind === 'staged') jobs.delete(job.name);
  };
  /** @type {HTMLElement[]} */
  let answers = isUnderWay || job.kind === 'file' ? [] : [quiet('Clear', clear)];
  if (ids.length && job.kind === 'staged') {
    answers = [
      button('deny', 'Deny all', () => drop(job, ids)),
      button('approve', `Approve and send ${counted(ids.length, 'write')}`, () => approve(job, ids)),
    ];
  }
  const hadFocus = job.parts.actions.contains(document.activeElement);
  job.parts.actions.replaceChildren(job.parts.left, ...answers);
  if (hadFocus) Object.assign(job.parts.left, { tabIndex: -1 }).focus({ preventScroll: true });
  job.parts.selection.hidden = ids.length === 0;
  offerSelection(job);
}

/** @param {Job} job */
function offerSelection(job) {
  const ids = idsOf(job, ({ box }) => box.checked);
  const selectOutliers = () => {
    for (const { box, line } of job.rows) box.checked = !box.disabled && line.outliers.length > 0;
    job.rows.find(({ box }) => box.checked)?.box.focus();
    offerSelection(job);
    unsettle();
  };
  const answers = [button('deny', 'Drop selected', () => drop(job, ids))];
  if (job.kind === 'staged') answers.push(button('yes', 'Approve selected', () => approve(job, ids)));
  for (const answer of answers) answer.disabled = ids.length === 0;
  const hasOutliers = job.rows.some(({ box, line }) => !box.disabled && line.outliers.length > 0);
  const count = node(
    'span.left',
    `${ids.length} selected `,
    hasOutliers && quiet('Select outliers', selectOutliers),
  );
  const hadFocus = job.parts.selection.contains(document.activeElement);
  job.parts.selection.replaceChildren(count, ...answers);
  if (hadFocus) Object.assign(count, { tabIndex: -1 }).focus({ preventScroll: true });
}

/** @param {Job} job */
function caption({ kind, file, standings, parts: { left } }) {
  const all = [...standings.values()];
  const seconds = secondsUntil(all.find(({ state }) => state === 'staged')?.expires);
  const sent = `${all.filter(({ state }) => state === 'sent').length} of ${all.length} sent`;
  const waits = `Nothing is sent until all are decided. ${minutes(Math.max(seconds, 0))} left`;
  const words = {
    staged: Number.isNaN(seconds) ? sent : waits,
    committing: 'Each of these is sent once, without asking, when the session makes it.',
    file: `To apply it, run the same work with \`--mode ask --commit ${file}\``,
  }[kind];
  if (left.dataset.words !== words) left.replaceChildren(...node('span', ...prose(words ?? '')).childNodes);
  left.dataset.words = words;
}

/** @param {Job} job @param {string[]} warnings */
function showWarnings(job, warnings) {
  job.warned = warnings.length;
  job.parts.warnings.replaceChildren(...warnings.map((warning) => node('li', ...prose(warning))));
}

/** Only the gate that has the job can read its documents again. @param {Job} job @returns {Promise<string[]>} */
async function warningsOf({ name }) {
  try {
    return (await call(`sessions/${encodeURIComponent(name)}/job`, {})).warnings;
  } catch (error) {
    if (!(error instanceof Problem) || error.status === 0) throw error;
    return (await call(`console/jobs/${encodeURIComponent(name)}`)).warnings;
  }
}

/** Takes one answer at a time. @param {Job} job @param {() => Promise<unknown>} work */
async function answer(job, work) {
  if (job.busy) return;
  job.busy = true;
  job.parts.box.ariaBusy = 'true';
  await work().catch(tell);
  job.parts.box.ariaBusy = null;
  job.busy = false;
}

/** A new warning takes a second click. @param {Job} job @param {string[]} ids */
const approve = (job, ids) =>
  answer(job, async () => {
    const warnings = await warningsOf(job);
    if (warnings.length <= job.warned) return decide('approve', ids);
    showWarnings(job, warnings);
    unsettle(job.parts.box);
    tell('Nothing was sent. Read the warning below the job, then approve again.');
  });

/** The last goes first, since those that need a write's id go with it. @param {Job} job @param {string[]} ids */
const drop = (job, ids) =>
  answer(job, async () => {
    if (job.kind === 'staged') return decide('deny', ids.toReversed());
    const gone = (await call('console/plan/drop', { ids })).ids;
    job.isStale = true;
    tell(`${counted(gone.length, 'write')} dropped from the plan.`);
  });

/** @param {string} verb @param {string[]} ids */
async function decide(verb, ids) {
  const { results } = await call(`writes/${verb}`, { ids, state: 'staged' });
  for (const { error } of results) if (error) throw new Error(error.message);
}

setInterval(() => jobs.forEach(caption), 1000);
