// Measures a search of a large ledger, and a large job in the console. The README has the method.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { median } from '../browser/stats.mjs';

const { values } = parseArgs({
  options: {
    writegate: { type: 'string', default: 'writegate' },
    out: { type: 'string', default: '.' },
    writes: { type: 'string', default: '100000' },
    rows: { type: 'string', default: '1000' },
  },
});
const [WRITES, ROWS, TURNS, STALL_MS] = [Number(values.writes), Number(values.rows), 41, 200];
const agent = new http.Agent({ keepAlive: true });

/** @type {string[]} */
const arrived = [];
const server = http.createServer(async (request, response) => {
  arrived.push(await text(request));
  response.setHeader('content-type', 'application/json').end('{}');
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const host = `127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}`;

const home = mkdtempSync(join(tmpdir(), 'console-'));
const env = { PATH: process.env.PATH, WRITEGATE_HOME: home, WRITEGATE_MAX_BLOCKED: String(WRITES) };
const daemon = spawn(values.writegate, ['serve', '--json'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
process.on('exit', () => daemon.kill());
const gate = JSON.parse((await once(createInterface(daemon.stdout), 'line'))[0]).url;
const authorization = `Bearer wg_approver_${readFileSync(join(home, 'keys/approver.key'), 'utf8')}`;

/** @param {string} url @param {http.RequestOptions} options @param {object} [body] */
async function send(url, options, body) {
  const request = http.request(url, { ...options, agent, method: body ? 'POST' : 'GET' });
  return text((await once(request.end(body && JSON.stringify(body)), 'response'))[0]);
}

/** @param {string} path @param {object} [body] */
const call = (path, body) => send(`${gate}/v1/${path}`, { headers: { authorization } }, body);

/** Makes `count` writes in a new session. @param {object} options @param {number} count @param {number} atOnce */
async function write(options, count, atOnce) {
  const policy = { name: 'bench', text: 'allowed_hosts = ["127.0.0.1"]' };
  const { proxy } = JSON.parse(await call('sessions', { ...options, policy, no_browser: true }));
  const headers = { host, 'content-type': 'application/json' };
  let next = 0;
  const client = async () => {
    for (let n = next++; n < count; n = next++) {
      const body = {
        sku: `K-${n}x`,
        price: 10 + (n % 90),
        name: `Item number ${n}`,
        stock: n % 7,
        unit: 'box',
      };
      await send(proxy, { headers, path: `http://${host}/api/products/${n}` }, body);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, client));
}

/** @param {string} query */
async function timed(query) {
  const start = performance.now();
  const answer = await call(`writes?${query}`);
  return { ms: performance.now() - start, found: JSON.parse(answer).writes.length };
}

async function searches() {
  await write({}, WRITES, 32);
  const lines = [
    `The first search of ${WRITES} writes took ${((await timed('q=first')).ms / 1000).toFixed(1)} s.`,
    '',
  ];
  lines.push('| search | found | ms | empty page, ms | ratio | target 10× |', '|---|--:|--:|--:|--:|---|');
  const old = Math.floor(WRITES / 8);
  for (const [name, query] of [
    ['one old write, by a value', `q=K-${old}x`],
    ['one old write, by its URL', `q=/api/products/${old}`],
    ['a word that none has', 'q=kettle'],
    ['a value that one in 90 has', 'q=price%3D42'],
    ['a word that all have', 'q=products'],
    ['a state that all have', 'state=blocked'],
    ['a word that all have, in a state that none has', 'q=products&state=sent'],
    ['a date before all', 'until=2020-01-01'],
  ]) {
    const [own, empty] = [[await timed(query)], [await timed('session=none')]];
    while (own.length < TURNS) {
      own.push(await timed(query));
      empty.push(await timed('session=none'));
    }
    const [ms, base] = [own, empty].map((all) => median(all.map((it) => it.ms)));
    const figures = [own[0].found, ms.toFixed(2), base.toFixed(2), `${(ms / base).toFixed(1)}×`];
    lines.push(`| ${name} | ${figures.join(' | ')} | ${ms / base <= 10 ? 'met' : 'missed'} |`);
  }
  return lines;
}

/** Runs in the page: the longest gap between two frames, until `isDone`. It scrolls by `step` in each. */
const LONGEST_GAP = `async (isDone, step) => {
  let [longest, last] = [0, performance.now()];
  const start = last;
  while (!isDone(last - start)) {
    scrollBy(0, step);
    await new Promise(requestAnimationFrame);
    [longest, last] = [Math.max(longest, performance.now() - last), performance.now()];
  }
  return [longest, last - start];
}`;

async function job() {
  await write({ mode: 'ask', stage: true }, ROWS, 1);
  const tool = createRequire(new URL('../../.tools/npm/rigs/', import.meta.url));
  const browser = await tool('playwright-core').chromium.connectOverCDP(process.env.WRITEGATE_CDP_URL);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(`${gate}/#ticket=${JSON.parse(await call('console/tickets', {})).token}`);
  const approve = page.locator('.job .approve:not(.moving)');
  await approve.waitFor();
  const frames = (/** @type {string} */ isDone, step = 0) =>
    page.evaluate(`(${LONGEST_GAP})(${isDone}, ${step})`);
  const [atRest] = await frames('(ms) => ms > 2000');
  const scrolling = await frames(
    "() => document.querySelector('.job').getBoundingClientRect().bottom < innerHeight",
    400,
  );
  await page.evaluate('scrollTo(0, 0)');
  await approve.click();
  const applying = await frames(
    `() => document.querySelector('.job h3').textContent.includes('${ROWS} sent')`,
  );
  await browser.close();
  assert.deepEqual([arrived.length, new Set(arrived).size], [ROWS, ROWS]);
  const row = (/** @type {string} */ name, /** @type {number[]} */ [gap, ms]) =>
    `| ${name} | ${(ms / 1000).toFixed(1)} | ${gap.toFixed(0)} | ${(gap / atRest).toFixed(1)}× | ${gap < STALL_MS ? 'none' : 'stalled'} |`;
  const head = [
    `| a job of ${ROWS} rows | s | longest gap, ms | against rest | stall |`,
    '|---|--:|--:|--:|---|',
  ];
  return [...head, row('scrolling through it', scrolling), row('approving, until all is sent', applying)];
}

const report = `${[...(await searches()), '', ...(await job())].join('\n')}\n`;
mkdirSync(values.out, { recursive: true });
writeFileSync(join(values.out, 'console.md'), report);
process.stdout.write(report);
daemon.kill();
await once(daemon, 'exit');
rmSync(home, { recursive: true });
process.exit();
