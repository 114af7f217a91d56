// The staged writes of each session, as one job with one question. An approval names the writes that
// were on the page, and a job that has just changed takes no click.
import { call, Problem } from './api.js';
import { byId, drawCard, node, tell } from './draw.js';

/**
 * @typedef {import('./draw.js').Write} Write
 * @typedef {{write: Write, slot: HTMLElement}} Step
 * @typedef {{session: string, steps: Map<string, Step>, box: HTMLElement, title: HTMLElement,
 *   list: HTMLElement, warnings: HTMLElement, actions: HTMLElement, warned: number, timer: number}} Job
 */

const STILL_MS = 1000;
const OPEN = ['staged', 'approved', 'sending'];

/** @type {Map<string, Job>} */
const jobs = new Map();
/** Cards are drawn one at a time, so that they keep their order. */
let drawing = Promise.resolve();

/** Takes a staged write as it now stands. @param {Write} write */
export function offerStep(write) {
  drawing = drawing.then(() => draw(write)).catch(tell);
}

/** @param {Job} job */
const undecided = (job) => [...job.steps.values()].filter(({ write }) => write.state === 'staged');

/** @param {Write} write */
async function draw(write) {
  const known = jobs.get(write.session)?.steps.get(write.id);
  if (known ? write.seq <= known.write.seq : write.state !== 'staged') return;
  const card = await call(`console/writes/${encodeURIComponent(write.id)}`);
  const job = jobs.get(write.session) ?? enter(write.session);
  const step = known ?? { write, slot: node('article.slot') };
  const hasChanged = !known || known.write.state !== write.state;
  step.write = write;
  const drop = node('button.deny', 'Drop');
  drop.onclick = () => call(`writes/${encodeURIComponent(write.id)}/deny`, {}).then(offerStep, tell);
  const actions = write.state === 'staged' ? [node('div.actions', node('span.left'), drop)] : [];
  step.slot.replaceChildren(drawCard(card), ...actions);
  Object.assign(step.slot.dataset, { id: write.id, state: write.state });
  if (!known) {
    const later = [...job.steps.values()].find((other) => other.write.time > write.time);
    job.list.insertBefore(step.slot, later?.slot ?? null);
    job.steps.set(write.id, step);
  }
  if (hasChanged) update(job);
}

/** @param {string} session @returns {Job} */
function enter(session) {
  const [title, list, warnings, actions] = ['h3', 'div', 'ul.warnings', 'div.actions'].map((it) => node(it));
  const box = node('section.job', title, list, warnings, actions);
  const job = { session, steps: new Map(), box, title, list, warnings, actions, warned: 0, timer: 0 };
  jobs.set(session, job);
  byId('jobs').append(box);
  return job;
}

/** @param {string} name @param {string} label @param {() => unknown} act */
function button(name, label, act) {
  return Object.assign(node(name, label), { onclick: act });
}

/** @param {Job} job */
function update(job) {
  const ids = undecided(job).map(({ write }) => write.id);
  const writes = ids.length === 1 ? '1 write' : `${ids.length} writes`;
  const isOpen = [...job.steps.values()].some(({ write }) => OPEN.includes(write.state));
  const standing = ids.length ? `${writes} staged` : isOpen ? 'being sent' : 'ended';
  job.title.replaceChildren(node('span', `Job of ${job.session}: ${standing}`));
  const clear = () => jobs.delete(job.session) && job.box.remove();
  const answers = [
    node('span.left', 'Nothing is sent until you approve.'),
    button('button.deny', 'Deny all', () => decide('deny', [...ids].reverse())),
    button('button.approve', `Approve and send ${writes}`, () => approve(job, ids)),
  ];
  const ending = isOpen ? [] : [node('span.left'), button('button', 'Clear', clear)];
  job.actions.replaceChildren(...(ids.length ? answers : ending));
  guard(job);
}

/** @param {Job} job */
function guard(job) {
  job.box.classList.add('moving');
  clearTimeout(job.timer);
  job.timer = setTimeout(() => job.box.classList.remove('moving'), STILL_MS);
}

/** Only the gate that has the job can read its documents again. @param {Job} job @returns {Promise<string[]>} */
async function warningsOf(job) {
  const path = `sessions/${encodeURIComponent(job.session)}`;
  try {
    return (await call(`${path}/job`, {})).warnings;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return (await call(path)).job_warnings ?? [];
  }
}

/** A new warning takes a second click. @param {Job} job @param {string[]} ids */
async function approve(job, ids) {
  guard(job);
  const warnings = await warningsOf(job).catch(tell);
  if (!warnings) return;
  if (warnings.length <= job.warned) return decide('approve', ids);
  job.warned = warnings.length;
  job.warnings.replaceChildren(...warnings.map((warning) => node('li', warning)));
  tell('Nothing was sent. Read the warning below the job, then approve again.');
  guard(job);
}

/** @param {string} verb @param {string[]} ids */
async function decide(verb, ids) {
  const { results = [] } = (await call(`writes/${verb}`, { ids }).catch(tell)) ?? {};
  for (const { error } of results) if (error) return tell(error.message);
}
