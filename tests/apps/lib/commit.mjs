// Rehearses twice, learns what varies, and commits the plan twice.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { apps, isIn } from './trial.mjs';

/** Each write that the commit refused, with how it differs from the plan. Equal tries are told once. */
export function refusals(report) {
  const refused = report.writes.filter((write) => write.plan && write.state !== 'sent');
  const told = refused.map(({ method, url, reason, plan }) =>
    [`refused (${reason}): ${method} ${url}`, ...plan.differences].join('\n    ≠ '),
  );
  return [...new Set(told)];
}

export async function commit(trial, before) {
  const { faults, notes, scenario } = trial;
  const { changes, heldReads = {} } = scenario;
  const policy = join(apps, trial.app, 'policy.toml');
  const broken = [...(await trial.play('rehearsal', policy)), ...(await trial.play('again', policy))];
  for (const name of new Set(broken)) {
    if (heldReads[name]) notes.push(`the read ${name} waits for the commit: ${heldReads[name]}`);
    else faults.push(`the read ${name} is broken in a rehearsal`);
  }
  if ((await trial.data('rehearsed')) !== before) throw new Error("a rehearsal changed the app's data");
  copyFileSync(trial.path('rehearsal.json'), trial.path('plan.json'));
  await trial.writegate('plan', ['plan', 'learn', 'plan.json', 'again.json']);

  const flags = ['--mode', 'ask', '--ask-timeout', '0', '--commit', 'plan.json'];
  for (const name of await trial.play('commit', policy, flags)) {
    faults.push(`the read ${name} is broken in the commit`);
  }
  const after = await trial.data('committed');
  const committed = [];
  for (const [name, change] of Object.entries(changes)) {
    if (isIn(after, change)) committed.push(name);
    else if (change.dependsOn) notes.push(`${name} is not committed: it depends on ${change.dependsOn}`);
    else faults.push(`${name} is not committed`);
  }
  notes.push(`committed: ${committed.join(', ') || 'nothing'}`, ...refusals(trial.json('commit.json')));

  // The reads of this run are not judged: they look for the first data.
  await trial.play('recommit', policy, flags);
  if ((await trial.data('recommitted')) !== after) faults.push("a second commit changed the app's data");
}
