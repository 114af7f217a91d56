// Kills gates and their database under load, and holds the ledger against the site's own log. README.md has the method.
import { createWriteStream, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { dice } from '../soak/dice.mjs';
import { main } from './command.mjs';
import { Host } from './gate.mjs';
import { startPostgres } from './postgres.mjs';
import { Client, isSaved, orderIn, startSite } from './wire.mjs';

const GATES = 3;
const CLIENTS = 8;
const SITE_MS = 10;
const VICTIMS = { gate: 85, host: 5, database: 10 };
const LEFT = ['sent', 'unknown'];
const REAPING_MS = 60_000;

/** The states of each order's writes, from a ledger's events. @param {Host} host */
async function statesOf(host) {
  /** @type {Map<number, Map<string, string>>} */
  const orders = new Map();
  let events = 0;
  for await (const line of createInterface(host.command('events', '--json').stdout)) {
    const { id, url, state } = JSON.parse(line);
    orders.set(orderIn(url), (orders.get(orderIn(url)) ?? new Map()).set(id, state));
    events++;
  }
  return { events, states: new Map([...orders].map(([order, writes]) => [order, [...writes.values()]])) };
}

/** @param {Host} host @returns {Promise<{ ok: boolean, receipts?: number, cause?: string }>} */
async function verifyReceipts(host) {
  for (const name of ['export', 'key']) {
    await pipeline(host.command('receipts', name).stdout, createWriteStream(join(host.dir, name)));
  }
  return JSON.parse(
    await text(host.command('receipts', 'verify', 'export', '--key', 'key', '--json').stdout),
  );
}

await main('kills', { kills: 1000, seed: 1 }, async (writegate, dir, options) => {
  const [database, site] = await Promise.all([startPostgres(), startSite(SITE_MS)]);
  const newHost = () => new Host(writegate, dir, database.url('postgres'));
  const hosts = await Promise.all(Array.from({ length: GATES }, () => newHost().start()));
  /** @type {Set<number>} */
  const saved = new Set();
  const counts = { gate: 0, host: 0, database: 0, orders: 0, retries: 0, refused_retries: 0 };
  let isOver = false;

  /** It tries each write again, on the next gate, until it is saved or refused as a repeat. @param {number} seat */
  async function work(seat) {
    /** @type {Client | undefined} */
    let client;
    for (let order = counts.orders++, at = seat; !isOver; ) {
      const { port } = hosts[at % GATES];
      if (port && !(client?.isOpen && client.port === port)) {
        client?.close();
        client = new Client(port);
      }
      const answer = port && client ? await client.post(site.host, order) : '';
      if (isSaved(answer)) saved.add(order);
      else if (answer.includes('twin')) counts.refused_retries++;
      else {
        [at, counts.retries] = [at + 1, counts.retries + 1];
        // A refusal means that the database is down. After a broken connection it tries again at once.
        await sleep(answer ? 50 : 0);
        continue;
      }
      [order, at] = [counts.orders++, seat];
    }
    client?.close();
  }

  const workers = Array.from({ length: CLIENTS }, (_, seat) => work(seat));
  const chance = dice(String(options.seed));
  for (let kill = 0; kill < options.kills; kill++) {
    // Each kill waits until writes get through again, so that it meets some.
    for (
      const [enough, end] = [saved.size + CLIENTS, Date.now() + REAPING_MS];
      saved.size < enough;
      await sleep(5)
    ) {
      if (Date.now() > end)
        throw new Error(`no write got through after kill ${kill}; the logs are in ${dir}`);
    }
    await sleep(chance.between(0, 40));
    const [victim, at] = [chance.pick(VICTIMS), chance.between(0, GATES)];
    counts[victim]++;
    if (victim === 'database') await database.crash();
    else {
      await hosts[at].end('SIGKILL');
      hosts[at] = await (victim === 'host' ? newHost() : hosts[at]).start();
    }
  }
  isOver = true;
  await Promise.all(workers);
  const open = "SELECT count(*) FROM writegate.writes WHERE state = 'sending'";
  for (
    const end = Date.now() + REAPING_MS;
    Date.now() < end && (await database.query('postgres', open)) !== '0';
  ) {
    await sleep(500);
  }
  await Promise.all(hosts.slice(1).map((host) => host.end('SIGTERM')));

  const [{ events, states }, receipts] = [await statesOf(hosts[0]), await verifyReceipts(hosts[0])];
  await hosts[0].end('SIGTERM');
  const has = (/** @type {number} */ order, /** @type {string[]} */ any) =>
    states.get(order)?.some((it) => any.includes(it));
  const orders = (/** @type {(order: number) => unknown} */ isBad) =>
    Array.from({ length: counts.orders }, (_, order) => order)
      .filter(isBad)
      .map((order) => `order ${order} arrived ${site.arrived.get(order) ?? 0} times: ${states.get(order)}`);
  const log = existsSync(hosts[0].log) ? readFileSync(hosts[0].log, 'utf8') : '';
  const checks = {
    'none arrived twice': orders((order) => (site.arrived.get(order) ?? 0) > 1),
    'each that arrived is sent or unknown': orders((order) => site.arrived.has(order) && !has(order, LEFT)),
    'each that is sent, or was answered 200, arrived': orders(
      (order) => (has(order, ['sent']) || saved.has(order)) && !site.arrived.has(order),
    ),
    'none is left sending': orders((order) => has(order, ['sending'])),
    'the receipts verify, one for each event':
      receipts.ok && receipts.receipts === events
        ? []
        : [receipts.cause ?? `${receipts.receipts} for ${events}`],
    'kills met writes in flight, whose retries were refused': counts.refused_retries ? [] : ['never'],
    'no gate panicked': log.match(/^.*panick.*$/gm) ?? [],
  };
  const unknown = [...states.values()].filter((all) => all.includes('unknown')).length;
  const markdown = [
    `${options.kills} kills: ${counts.gate} of a gate, ${counts.host} of a gate with its home, ${counts.database} of the database.`,
    `${site.arrived.size} writes arrived, ${unknown} are unknown, and ${counts.refused_retries} retries were refused. ${events} events.`,
    '',
    '| check | breaches |',
    '|---|--:|',
    ...Object.entries(checks).map(([name, found]) => `| ${name} | ${found.length} |`),
    '',
    ...Object.values(checks).flatMap((found) => found.slice(0, 5).map((breach) => `- ${breach}\n`)),
  ].join('\n');
  return { ok: Object.values(checks).every((found) => !found.length), options, counts, checks, markdown };
});
