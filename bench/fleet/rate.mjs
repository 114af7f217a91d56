// Recorded writes a second with 1, 2 and 4 gates on one PostgreSQL, beside pgbench. README.md has the method.
import { median } from '../browser/stats.mjs';
import { main } from './command.mjs';
import { Host } from './gate.mjs';
import { startPostgres } from './postgres.mjs';
import { Client, isSaved, startSite } from './wire.mjs';

/** @import { Postgres } from './postgres.mjs' */
/** @typedef {{ seconds: number, repeats: number, clients: number }} Options */

/** The intent, and the outcome. */
const COMMITS_A_WRITE = 2;
const GATES = [1, 2, 4];
const WARM_UP_MS = 1000;

/** @param {Postgres} database @param {Options} options */
async function pgbench(database, { seconds, clients }) {
  const args = `-n -M prepared -j 2 -c ${clients} -T ${seconds} ${database.url('postgres')}`;
  const said = await database.run('pgbench', args.split(' '));
  return Number(/^tps = ([\d.]+)/m.exec(said)?.[1]) / COMMITS_A_WRITE;
}

/** @param {Postgres} database @param {() => Host} newHost @param {number} gates @param {Options} options */
async function fleet(database, newHost, gates, { seconds, clients }) {
  await database.query('postgres', 'CREATE DATABASE ledger');
  const site = await startSite(0);
  const hosts = await Promise.all(Array.from({ length: gates }, () => newHost().start()));
  const lanes = Array.from({ length: clients }, (_, n) => new Client(hosts[n % gates].port));
  let made = 0;
  /** @param {number} ms */
  async function load(ms) {
    const [start, before] = [performance.now(), made];
    const drive = async (/** @type {Client} */ lane) => {
      while (performance.now() < start + ms) {
        const answer = await lane.post(site.host, made++);
        if (!isSaved(answer)) throw new Error(`a write got ${JSON.stringify(answer)}`);
      }
    };
    await Promise.all(lanes.map(drive));
    return (1000 * (made - before)) / (performance.now() - start);
  }
  await load(WARM_UP_MS);
  const rate = await load(1000 * seconds);
  for (const lane of lanes) lane.close();
  await Promise.all(hosts.map((host) => host.end('SIGTERM')));
  const sent = Number(
    await database.query('ledger', "SELECT count(*) FROM writegate.writes WHERE state = 'sent'"),
  );
  if (sent !== made || site.arrived.size !== made) {
    throw new Error(`of ${made} writes, ${site.arrived.size} arrived and ${sent} are on record as sent`);
  }
  await database.query('postgres', 'DROP DATABASE ledger');
  return rate;
}

await main('rate', { seconds: 4, repeats: 5, clients: 32 }, async (writegate, dir, options) => {
  const database = await startPostgres();
  // With a branch for each client, pgbench's transactions seldom wait for each other.
  await database.run('pgbench', ['-iq', '-s', String(options.clients), database.url('postgres')]);
  const newHost = () => new Host(writegate, dir, database.url('ledger'));
  const subjects = [
    { name: 'pgbench', measure: () => pgbench(database, options) },
    ...GATES.map((gates) => ({
      name: gates === 1 ? '1 gate' : `${gates} gates`,
      measure: () => fleet(database, newHost, gates, options),
    })),
  ].map((subject) => ({ ...subject, rates: /** @type {number[]} */ ([]) }));
  for (let round = 0; round < options.repeats; round++) {
    for (const turn of subjects.keys()) {
      const { measure, rates } = subjects[(round + turn) % subjects.length];
      await database.query('postgres', 'CHECKPOINT');
      rates.push(await measure());
    }
  }
  const [base, one] = subjects.map(({ rates }) => median(rates));
  const rows = subjects.map(({ name, rates }, at) => {
    const [rate, range] = [median(rates), [Math.min(...rates), Math.max(...rates)].map(Math.round).join('–')];
    const ratios = [rate / base, rate / one].map((ratio) => (at ? `${ratio.toFixed(2)}×` : ''));
    return `| ${name} | ${Math.round(rate)} | ${range} | ${ratios.join(' | ')} |`;
  });
  const head = [
    '| | writes a second | range | ÷ pgbench (target 0.5×) | ÷ 1 gate (target 1×) |',
    '|---|--:|--:|--:|--:|',
  ];
  return { ok: true, options, subjects, markdown: `${[...head, ...rows].join('\n')}\n` };
});
