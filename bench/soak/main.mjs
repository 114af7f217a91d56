// Keeps one gate under mixed load and faults, and checks that nothing leaks. README.md has the method.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, loadavg } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { count } from '../browser/count.mjs';
import { PATIENCE_MS, startGate } from './gate.mjs';
import { approve, occupy } from './load.mjs';
import { Log } from './log.mjs';
import { FLAT_FROM_MINUTES, judgeWrites, tally, trend } from './oracle.mjs';
import { KEY, startOrigins } from './origin.mjs';
import { markdown } from './report.mjs';

/** @import { Event } from './gate.mjs' */
/** @import { Options } from './load.mjs' */
/** @import { Checks, Sample } from './oracle.mjs' */
/** @typedef {Awaited<ReturnType<typeof soak>>} Results */

const USAGE = `usage: node main.mjs --writegate FILE --out DIR [OPTION]...
  --minutes N   how long the load lasts (20)
  --sessions N  how many are open at once (50)
  --rate N      actions a second, of all sessions together (25)
  --seed N      picks the load (1)`;
/** The approver's stream, and the ledger's connections that open on first use. */
const SPARE_DESCRIPTORS = 10;

async function main() {
  const { values } = parseArgs({
    options: {
      writegate: { type: 'string' },
      out: { type: 'string' },
      minutes: { type: 'string', default: '20' },
      sessions: { type: 'string', default: '50' },
      rate: { type: 'string', default: '25' },
      seed: { type: 'string', default: '1' },
      help: { type: 'boolean' },
    },
  });
  if (values.help) return console.log(USAGE);
  if (!values.writegate || !values.out) throw new Error(USAGE);
  const options = {
    minutes: count('minutes', values.minutes),
    sessions: count('sessions', values.sessions),
    rate: count('rate', values.rate),
    seed: count('seed', values.seed),
  };
  const out = resolve(values.out);
  mkdirSync(out, { recursive: true });
  for (const stale of ['soak.json', 'soak.md']) rmSync(join(out, stale), { force: true });
  const dir = mkdtempSync(join(out, 'soak-'));
  const results = await soak(resolve(values.writegate), options, dir);
  writeFileSync(join(out, 'soak.json'), `${JSON.stringify(results, null, 2)}\n`);
  writeFileSync(join(out, 'soak.md'), markdown(results));
  console.log(markdown(results));
  if (!results.ok) throw new Error(`the soak failed; the gate's home and log are in ${dir}`);
  rmSync(dir, { recursive: true });
}

/** @param {string} writegate @param {Options} options @param {string} dir */
async function soak(writegate, options, dir) {
  const log = new Log();
  const stderr = join(dir, 'gate.log');
  const origins = await startOrigins(dir, log);
  const gate = await startGate(writegate, origins.ca, dir, stderr);
  const at_rest = { before: gate.sample().descriptors, after: Number.NaN };
  const start = performance.now();
  const end = start + options.minutes * 60_000;
  /** @type {Sample[]} */
  const samples = [];
  /** @type {Event[]} */
  const events = [];

  async function watch() {
    while (performance.now() < end) {
      samples.push({ at_s: Math.round(performance.now() - start) / 1000, ...gate.sample() });
      await sleep(1000);
    }
  }
  async function work() {
    const seats = Array.from({ length: options.sessions }, (_, n) =>
      occupy({ gate, origins, log, options, end }, n),
    );
    await Promise.all([watch(), ...seats]);
    await eventually(async () => (await gate.api('GET', 'unknown')).length === 0);
    await eventually(() => gate.sample().descriptors <= at_rest.before + SPARE_DESCRIPTORS);
    at_rest.after = gate.sample().descriptors;
    for await (const event of gate.events(false)) events.push(event);
  }
  /** @type {string[]} */
  const broke = await Promise.race([
    work().then(() => []),
    approve(gate, log).then(() => ["the approver's stream of events ended"]),
    gate.ended.then(() => ['the gate ended by itself']),
  ]).catch((error) => [error.message]);
  const { user, system } = process.cpuUsage();
  const seconds = (performance.now() - start) / 1000;
  const exit = await gate.stop();
  const receipts = await gate.verifyReceipts();

  const counts = tally(log, events);
  const trends = {
    rss_mib: trend(samples, options.minutes, 'rss_mib'),
    descriptors: trend(samples, options.minutes, 'descriptors'),
  };
  const unless = (/** @type {boolean} */ holds, /** @type {string} */ breach) => (holds ? [] : [breach]);
  /** @type {Checks} */
  const checks = {
    'the gate ran to the end, and exited 0': [...broke, ...unless(exit === '0', `it ended with ${exit}`)],
    'the receipts do not hold the real key': unless(
      !readFileSync(join(dir, 'receipts.jsonl')).includes(KEY),
      'they hold it',
    ),
    'the gate never panicked': readFileSync(stderr, 'utf8').match(/^.*panick.*$/gm) ?? [],
    // A run that broke off has not read the ledger.
    ...(broke.length ? {} : judgeWrites(log, events)),
    'nothing hung, no broken answer passed as whole, no key was wrong or shown, and no control call failed':
      log.wrong,
    'each kind of load and fault happened': Object.keys(counts).flatMap((k) =>
      unless(counts[k] > 0, `never: ${k}`),
    ),
    'the receipts verify, and cover each event': unless(
      receipts.ok && (receipts.receipts ?? 0) >= events.length,
      receipts.cause ?? `${receipts.receipts} receipts for ${events.length} events`,
    ),
    'the descriptors were given back': unless(
      at_rest.after <= at_rest.before + SPARE_DESCRIPTORS,
      `${at_rest.after} descriptors with no session open`,
    ),
  };
  if (options.minutes >= FLAT_FROM_MINUTES) {
    checks['memory is flat'] = unless(trends.rss_mib.flat, 'memory grew');
    checks['descriptors are flat'] = unless(trends.descriptors.flat, 'descriptors grew');
  }
  return {
    ok: Object.values(checks).every((breaches) => breaches.length === 0),
    machine: {
      writegate: gate.version,
      cpu: cpus()[0].model,
      cores: cpus().length,
      load_average: loadavg()[0],
    },
    options,
    cores: {
      gate: (samples.at(-1)?.cpu_s ?? 0) / (samples.at(-1)?.at_s ?? 1),
      rig: (user + system) / 1e6 / seconds,
    },
    writes: { recorded: new Set(events.map(({ id }) => id)).size, arrived: log.arrived.size },
    checks,
    counts,
    trends,
    at_rest,
    samples,
  };
}

/** Gives up quietly, since a check says what did not come. @param {() => boolean | Promise<boolean>} holds */
async function eventually(holds) {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await holds()) && performance.now() < deadline) await sleep(250);
}

// Exiting ends the gate too.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
await main().catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
process.exit();
