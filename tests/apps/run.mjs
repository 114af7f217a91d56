// `node run.mjs [--keep DIR] [--table FILE] [--checks NAME,...] [APP...]`: takes each app's scenario through
// the gate, and judges the result by the app's own data. `make test-apps` installs what this needs;
// docs/apps.md has the rules.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { commit } from './lib/commit.mjs';
import { simulate, stage } from './lib/job.mjs';
import { learn } from './lib/learn.mjs';
import { freePorts, startServer } from './lib/server.mjs';
import { record } from './lib/table.mjs';
import { apps, isIn, Trial } from './lib/trial.mjs';

const interrupt = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupt.abort());

/** `simulate` and `stage` use the policy that `learn` leaves. */
const CHECKS = { learn, simulate, stage, commit };

async function check(trial, names) {
  const { changes, seeded = /./ } = trial.scenario;
  // A learnt rule names its port, so each server has the same.
  const ports = await freePorts();
  const hasPolicy = fs.existsSync(join(apps, trial.app, 'policy.toml'));
  for (const name of names.filter((name) => name !== 'commit' || hasPolicy)) {
    trial.server = await startServer(join(apps, trial.app, 'app'), ports, trial.path('app.log'));
    try {
      await trial.server.ready(seeded, interrupt.signal);
      const fresh = await trial.data('before');
      for (const [change, pattern] of Object.entries(changes)) {
        if (isIn(fresh, pattern)) throw new Error(`the fresh data already has the change ${change}`);
      }
      await CHECKS[name](trial, fresh);
    } finally {
      await trial.server.stop();
    }
  }
  trial.faults.push(...trial.leaks().map((file) => `${file} shows a secret`));
}

/** Prints the app's lines, and says whether it passed. */
async function test(app, { keep, table, checks }) {
  const started = Date.now();
  const dir = fs.mkdtempSync(join(tmpdir(), 'writegate-app-'));
  const trial = new Trial(app, await import(`./${app}/scenario.mjs`), dir, interrupt.signal);
  try {
    await check(trial, checks.split(','));
  } catch (error) {
    const log = error.message.match(/see (\w+\.log)$/)?.[1];
    trial.faults.push(error.message);
    if (log) trial.notes.push(...fs.readFileSync(join(dir, log), 'utf8').trim().split('\n').slice(-15));
  } finally {
    fs.rmSync(join(dir, 'home'), { recursive: true, force: true, maxRetries: 5 });
    if (keep) fs.cpSync(dir, join(keep, app), { recursive: true });
    fs.rmSync(dir, { recursive: true });
  }
  if (table) record(table, app, trial.cells);
  const hasPassed = trial.faults.length === 0;
  const verdict = hasPassed ? 'passed' : `FAILED: ${trial.faults.join('; ')}`;
  console.log(`${app} (${Math.round((Date.now() - started) / 1000)} s) ${verdict}`);
  const cells = Object.entries(trial.cells).map(([heading, cell]) => `${heading}: ${cell}`);
  for (const note of [cells.join('; '), ...trial.notes].filter(Boolean)) console.log(`  ${note}`);
  return hasPassed;
}

function refuseUnknown(what, names, known) {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  console.error(`There is no ${what} "${unknown}". The ${what}s: ${known.join(' ')}`);
  process.exit(2);
}

const { values, positionals } = parseArgs({
  options: {
    keep: { type: 'string' },
    table: { type: 'string' },
    checks: { type: 'string', default: Object.keys(CHECKS).join(',') },
  },
  allowPositionals: true,
});
const known = fs.readdirSync(apps).filter((name) => fs.existsSync(join(apps, name, 'app')));
refuseUnknown('app', positionals, known);
refuseUnknown('check', values.checks.split(','), Object.keys(CHECKS));

const chosen = positionals.length ? positionals : known;
let passed = 0;
for (const app of chosen) if (!interrupt.signal.aborted && (await test(app, values))) passed++;
console.log(`${passed} passed, ${chosen.length - passed} failed`);
process.exitCode = passed === chosen.length ? 0 : 1;
