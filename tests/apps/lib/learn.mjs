// Learns a policy in one run, from nothing but the app's sign-in rule.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { apps } from './trial.mjs';

export const LEARNT = 'learnt.toml';

/** As the patterns of `realWrites` expect it. */
function line({ method, url, body, source }) {
  const fields = body.fields.map(({ name, value }) => `${name}=${value}`);
  return [method, url, ...fields, ...(source.control ? [`by=${source.control}`] : [])].join(' ');
}

export async function learn(trial, before) {
  const { realWrites, unlearntReads = {} } = trial.scenario;
  copyFileSync(join(apps, trial.app, 'signin.toml'), trial.path(LEARNT));
  const broken = await trial.play('learning', LEARNT, ['--learn', LEARNT, '--accept-likely']);
  const isUnchanged = (await trial.data('learnt')) === before;
  const { writes, proposals = [] } = trial.json('learning.json');
  const work = writes.filter((write) => write.kind === 'work');
  const others = work.filter((write) => !realWrites.some((real) => real.test(line(write))));

  Object.assign(trial.cells, {
    'rules learnt': proposals.length,
    'data unchanged': isUnchanged ? 'yes' : 'no',
    'secret stored': trial.leaks().length ? 'yes' : 'no',
    'broken reads': broken.join(', ') || 'none',
    'real writes in the work': `${work.length - others.length} of ${work.length}`,
  });
  for (const text of new Set(others.map(({ method, url }) => `${method} ${url.split('?')[0]}`))) {
    trial.notes.push(`in the work, and no real write: ${text}`);
  }
  for (const name of broken) {
    const reason = unlearntReads[name];
    if (reason) trial.notes.push(`no rule is learnt for the read ${name}: ${reason}`);
    else trial.faults.push(`the read ${name} is broken while learning`);
  }
  if (!broken.length && others.length * 4 > work.length) {
    trial.faults.push('more than one entry in four of the work is no real write');
  }
  if (!isUnchanged) throw new Error("learning changed the app's data");
}
