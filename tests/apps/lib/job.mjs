// Takes the whole scenario to the app with the learnt policy: by a simulated plan, and as a staged job.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { refusals } from './commit.mjs';
import { LEARNT } from './learn.mjs';
import { isIn } from './trial.mjs';

async function judge(trial, heading, name) {
  const { unreached = {} } = trial.scenario;
  const after = await trial.data(name);
  const changes = Object.entries(trial.scenario.changes);
  const missing = changes.filter(([, change]) => !isIn(after, change)).map(([change]) => change);
  trial.cells[heading] = missing.length ? `all but ${missing.join(', ')}` : 'whole';
  if (missing.length === changes.length) trial.cells[heading] = 'nothing';
  for (const change of missing) {
    if (unreached[change]) trial.notes.push(`${change} is not ${name}: ${unreached[change]}`);
    else trial.faults.push(`${change} is not ${name}`);
  }
}

export async function simulate(trial, before) {
  for (const name of ['simulated', 'simulated-again']) await trial.play(name, LEARNT, ['--simulate']);
  if ((await trial.data('simulated')) !== before) throw new Error("a simulation changed the app's data");
  await trial.writegate('links', ['plan', 'learn', 'simulated.json', 'simulated-again.json']);
  await trial.play('linked', LEARNT, ['--mode', 'ask', '--ask-timeout', '0', '--commit', 'simulated.json']);
  await judge(trial, 'simulated and committed', 'committed');
  trial.notes.push(...refusals(trial.json('linked.json')));
}

export async function stage(trial, before) {
  let hasEnded = false;
  const run = trial.play('staged', LEARNT, ['--mode', 'ask', '--stage']).finally(() => {
    hasEnded = true;
  });
  const approve = async () => {
    while (!hasEnded) {
      await sleep(200);
      const [, session] =
        readFileSync(trial.path('staged.log'), 'utf8').match(/approve --session (\w+)/) ?? [];
      if (!session) continue;
      if ((await trial.data('staged')) !== before) trial.faults.push("staging changed the app's data");
      return trial.writegate('approve', ['approve', '--session', session]);
    }
  };
  await Promise.all([run, approve()]);
  await judge(trial, 'staged and applied', 'applied');
  const { job } = trial.json('staged.json');
  trial.notes.push(...job.warnings, ...(job.complete ? [] : [job.next]));
}
