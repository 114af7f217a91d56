// `node run.mjs [--keep DIR] [APP...]`: rehearses and commits each app's scenario, and judges the result by
// the app's own data. `make test-apps` installs what this needs; docs/apps.md has the rules.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { startServer } from './lib/server.mjs';

const RUN_MS = 600_000;
const here = fileURLToPath(new URL('.', import.meta.url));
const bin = resolve(process.env.WRITEGATE_BIN || join(here, '../../target/debug/writegate'));
const interrupt = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interrupt.abort());

const readJson = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));
const isIn = (data, { shows, lacks }) => (shows ? shows.test(data) : !lacks.test(data));

/** Runs writegate in `dir`, with its output in NAME.log, and returns its exit code. */
async function writegate(dir, name, args) {
  interrupt.signal.throwIfAborted();
  const log = fs.openSync(join(dir, `${name}.log`), 'w');
  const env = { ...process.env, WRITEGATE_HOME: join(dir, 'home') };
  const child = spawn(bin, args, { cwd: dir, env, stdio: ['ignore', log, log] });
  fs.closeSync(log);
  const end = () => child.kill();
  const timer = setTimeout(end, RUN_MS);
  interrupt.signal.addEventListener('abort', end);
  try {
    return (await once(child, 'exit'))[0];
  } finally {
    clearTimeout(timer);
    interrupt.signal.removeEventListener('abort', end);
  }
}

/** Takes the scenario through the gate, with its report in NAME.json, and returns the reads that failed. */
async function play(app, url, dir, name, flags = []) {
  const result = join(dir, `${name}.reads`);
  const code = await writegate(dir, name, [
    ...['run', '--headless', '--keep-going', '--policy', join(here, app, 'policy.toml')],
    ...['--report', `${name}.json`, ...flags],
    ...['--', process.execPath, join(here, 'lib/drive.mjs'), app, url, result],
  ]);
  // 3 is a run in which a write was not sent.
  if (![0, 3].includes(code) || !fs.existsSync(result))
    throw new Error(`the run exited ${code}; see ${name}.log`);
  return readJson(result);
}

/** Each write that the commit refused, with how it differs from the plan. Equal tries are told once. */
function refusals(report) {
  const refused = report.writes.filter((write) => write.plan && write.state !== 'sent');
  const told = refused.map(({ method, url, reason, plan }) =>
    [`refused (${reason}): ${method} ${url}`, ...plan.differences].join('\n    ≠ '),
  );
  return [...new Set(told)];
}

/** Adds to `faults` what fails the app, and to `notes` what does not. */
async function check(app, server, dir, { faults, notes }) {
  const scenario = await import(`./${app}/scenario.mjs`);
  const { host, secrets, changes, heldReads = {}, seeded = /./ } = scenario;
  const run = (name, flags) => play(app, `http://${host}:${server.port}`, dir, name, flags);
  async function data(name) {
    const text = await server.data();
    fs.writeFileSync(join(dir, `${name}.txt`), text);
    return text;
  }

  await server.ready(seeded, interrupt.signal);
  const before = await data('before');
  for (const [name, change] of Object.entries(changes)) {
    if (isIn(before, change)) throw new Error(`the fresh data already has the change ${name}`);
  }

  for (const name of new Set([...(await run('rehearsal')), ...(await run('again'))])) {
    if (heldReads[name]) notes.push(`the read ${name} waits for the commit: ${heldReads[name]}`);
    else faults.push(`the read ${name} is broken in a rehearsal`);
  }
  if ((await data('rehearsed')) !== before) throw new Error("a rehearsal changed the app's data");
  fs.copyFileSync(join(dir, 'rehearsal.json'), join(dir, 'plan.json'));
  const code = await writegate(dir, 'learn', ['plan', 'learn', 'plan.json', 'again.json']);
  if (code !== 0) throw new Error(`plan learn exited ${code}; see learn.log`);

  const commit = ['--mode', 'ask', '--ask-timeout', '0', '--commit', 'plan.json'];
  for (const name of await run('commit', commit)) faults.push(`the read ${name} is broken in the commit`);
  const after = await data('committed');
  const committed = [];
  for (const [name, change] of Object.entries(changes)) {
    if (isIn(after, change)) committed.push(name);
    else if (change.dependsOn) notes.push(`${name} is not committed: it depends on ${change.dependsOn}`);
    else faults.push(`${name} is not committed`);
  }
  notes.unshift(`committed: ${committed.join(', ') || 'nothing'}`);
  notes.push(...refusals(readJson(join(dir, 'commit.json'))));

  // The reads of this run are not judged: they look for the first data.
  await run('recommit', commit);
  if ((await data('recommitted')) !== after) faults.push("a second commit changed the app's data");

  for (const file of fs.readdirSync(dir).filter((name) => name.endsWith('.json'))) {
    const report = fs.readFileSync(join(dir, file), 'utf8');
    if (secrets.some((secret) => report.includes(secret))) faults.push(`${file} shows a secret`);
  }
}

/** Prints the app's lines, and says whether it passed. */
async function test(app, keep) {
  const started = Date.now();
  const dir = fs.mkdtempSync(join(tmpdir(), 'writegate-app-'));
  const found = { faults: [], notes: [] };
  const server = await startServer(join(here, app, 'app'), join(dir, 'app.log'));
  try {
    await check(app, server, dir, found);
  } catch (error) {
    const log = error.message.match(/see (\w+\.log)$/)?.[1];
    found.faults.push(error.message);
    if (log) found.notes.push(...fs.readFileSync(join(dir, log), 'utf8').trim().split('\n').slice(-15));
  } finally {
    await server.stop();
    fs.rmSync(join(dir, 'home'), { recursive: true, force: true, maxRetries: 5 });
    if (keep) fs.cpSync(dir, join(keep, app), { recursive: true });
    fs.rmSync(dir, { recursive: true });
  }
  const hasPassed = found.faults.length === 0;
  const verdict = hasPassed ? 'passed' : `FAILED: ${found.faults.join('; ')}`;
  console.log(`${app} (${Math.round((Date.now() - started) / 1000)} s) ${verdict}`);
  for (const note of found.notes) console.log(`  ${note}`);
  return hasPassed;
}

const { values, positionals } = parseArgs({ options: { keep: { type: 'string' } }, allowPositionals: true });
const known = fs.readdirSync(here).filter((name) => fs.existsSync(join(here, name, 'app')));
const unknown = positionals.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`There is no app "${unknown}". The apps: ${known.join(' ')}`);
  process.exit(2);
}

const apps = positionals.length ? positionals : known;
let passed = 0;
for (const app of apps) if (!interrupt.signal.aborted && (await test(app, values.keep))) passed++;
console.log(`${passed} passed, ${apps.length - passed} failed`);
process.exitCode = passed === apps.length ? 0 : 1;
