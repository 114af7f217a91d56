// A site that logs its writes, a daemon in front of it, and what a scene does with both.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { tool } from '../lib/tools.mjs';

const FORM = `<!doctype html><title>Shop</title><body style="background: rgb(0 128 255)">
  <form method=post action=/save><input name=title aria-label=Title><button>Save</button></form>`;

export const card = (page, words) => page.locator('.slot', { hasText: words });
export const button = (within, name) => within.getByRole('button', { name });
export const reaches = (page, words, state) =>
  card(page, words).locator(`.card[data-state=${state}]`).waitFor();
export const isLive = (page) => page.locator('#link.live').waitFor();
export const fields = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`field${n}`, n]));

export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** A path with `lost` in it gets no answer. */
function serveSite(arrived) {
  return http.createServer(async (request, response) => {
    const body = await text(request);
    if (request.method !== 'GET') arrived.push(`${request.method} ${request.url} ${body}`);
    if (request.url.includes('lost')) return request.socket.destroy();
    if (request.url === '/') return response.setHeader('content-type', 'text/html').end(FORM);
    const flow = { id: 'flow', name: 'Nightly import', every: '24h', retries: 3, owner: 'ops' };
    const answer = request.url === '/flow' ? flow : { id: 40 + arrived.length };
    response.setHeader('content-type', 'application/json').end(JSON.stringify(answer));
  });
}

export async function setStage(program, page) {
  const [arrived, children, browsers] = [[], [], []];
  const server = serveSite(arrived);
  const site = `http://127.0.0.1:${await listen(server)}`;
  const command = async (...words) => (await promisify(execFile)(program, words)).stdout;
  const run = async (...words) => JSON.parse(await command(...words, '--json'));

  /** Starts a command that goes on, and gives it with its first line. */
  async function start(words, settings = {}) {
    const env = { ...process.env, ...settings };
    const child = spawn(program, [...words, '--json'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
    children.push(child);
    const { value } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    return { child, ...JSON.parse(value) };
  }

  async function stop(child) {
    if (child.exitCode !== null || child.signalCode) return;
    child.kill('SIGCONT');
    child.kill();
    await once(child, 'exit');
  }

  async function open(...options) {
    writeFileSync('own.toml', 'allowed_hosts = ["127.0.0.1"]\n');
    const session = await run('session', 'open', '--policy', 'own.toml', ...options);
    /** Gives the status, and the answer's id if it has one. */
    session.send = async (path, json, { method = 'POST', headers, signal } = {}) => {
      const all = {
        host: new URL(site).host,
        ...(json && { 'content-type': 'application/json' }),
        ...headers,
      };
      const request = http.request(session.proxy, { method, path: site + path, headers: all, signal });
      const [response] = await once(request.end(json && JSON.stringify(json)), 'response');
      return { status: response.statusCode, id: JSON.parse((await text(response)) || '{}').id };
    };
    /** For a write whose answer the scene does not wait for. Gives a function that makes its client leave. */
    session.hold = (path, json, options) => {
      const leaving = new AbortController();
      session.send(path, json, { ...options, signal: leaving.signal }).catch(() => {});
      return () => leaving.abort();
    };
    return session;
  }

  return {
    site,
    arrived,
    command,
    run,
    start,
    stop,
    paths: () => arrived.map((line) => line.split(' ')[1]),
    serve: (settings) => start(['serve'], settings),
    session: (mode, ...options) => open('--no-browser', '--mode', mode, ...options),
    /** The page of a browser behind the gate, at the site's form. */
    async gatedPage(...options) {
      const { cdp_url } = await open('--headless', '--url', site, ...options);
      browsers.push(await tool('playwright-core').chromium.connectOverCDP(cdp_url));
      const [context] = browsers.at(-1).contexts();
      context.setDefaultTimeout(60_000);
      return context.pages().find((tab) => tab.url().startsWith(site));
    },
    async enter(tab = page) {
      await tab.goto((await run('console', '--no-open')).url);
      await isLive(tab);
    },
    async end() {
      await Promise.all(browsers.map((browser) => browser.close()));
      await Promise.all(children.map(stop));
      server.close().closeAllConnections();
    },
  };
}

/** A daemon, a session in mode ask, and the console open. */
export async function asking(stage, ...options) {
  const daemon = await stage.serve();
  const session = await stage.session('ask', ...options);
  await stage.enter();
  return { daemon, session };
}

/** An order with twelve lines, one of whose prices has slipped, and a document that is saved with a change. */
export async function makeJob(session) {
  const { id } = await session.send('/orders', { customer: 'Ann' });
  for (let n = 1; n <= 12; n++)
    await session.send(`/orders/${id}/lines`, {
      sku: `K-${n}`,
      price: n === 7 ? 1999 : 19 + n / 4,
      unit: 'box',
    });
  await session.send('/flow', undefined, { method: 'GET' });
  const flow = { id: 'flow', name: 'Nightly import', every: '1h', retries: 3, owner: 'ops' };
  await session.send('/flow', flow, { method: 'PUT' });
}
