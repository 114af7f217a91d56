// `node main.mjs WRITEGATE OUT PAIRS APP...`: times the scenarios of tests/apps, in mode `record` and with no gate.
//
// Each run has fresh data and a new browser, and is timed from the start of its driver to the end. It fails unless the
// app's own data then shows every change. The two sides take turns, and the first pair warms up.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { startGated } from '../browser/browsers.mjs';
import { count } from '../browser/count.mjs';
import { median, ratioOfPairs } from '../browser/stats.mjs';

const APPS = fileURLToPath(new URL('../../tests/apps', import.meta.url));
const { freePorts, startServer } = await import(join(APPS, 'lib/server.mjs'));
const { isIn } = await import(join(APPS, 'lib/trial.mjs'));

/** @param {string[]} command the gated browser's, without its ties @param {string} dir */
async function startAlone([program, ...flags], dir) {
  const own = [
    `--user-data-dir=${mkdtempSync(join(dir, 'profile-'))}`,
    '--host-resolver-rules=MAP *.localhost 127.0.0.1,MAP * ~NOTFOUND,EXCLUDE 127.0.0.1,EXCLUDE localhost',
    '--no-proxy-server',
    '--remote-debugging-port=0',
    // It exits when this pipe closes.
    '--remote-debugging-pipe',
  ];
  const browser = spawn(program, [...flags, ...own, 'about:blank'], {
    stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe'],
  });
  const stderr = /** @type {import('node:stream').Readable} */ (browser.stderr);
  for await (const line of createInterface(stderr)) {
    const url = /^DevTools listening on (\S+)/.exec(line)?.[1];
    if (url)
      return { url, stop: () => (stderr.resume() && browser.kill() ? once(browser, 'exit') : undefined) };
  }
  throw new Error('Chromium did not start');
}

/** @param {string} app @param {() => Promise<{ url: string, stop: () => unknown }>} startBrowser @param {string} dir */
async function time(app, startBrowser, dir) {
  const { host, changes, seeded = /./ } = await import(join(APPS, app, 'scenario.mjs'));
  const server = await startServer(join(APPS, app, 'app'), await freePorts(), join(dir, 'app.log'));
  try {
    await server.ready(seeded);
    const browser = await startBrowser();
    // The browser's own start-up is over by then, and has a benchmark of its own.
    await new Promise((done) => setTimeout(done, 1000));
    const [start, failed] = [performance.now(), join(dir, 'failed.json')];
    const args = [join(APPS, 'lib/drive.mjs'), app, `http://${host}:${server.port}`, failed];
    const env = { ...process.env, WRITEGATE_CDP_URL: browser.url };
    const [code] = await once(spawn(process.execPath, args, { env, stdio: 'inherit' }), 'exit');
    const ms = performance.now() - start;
    await browser.stop();
    const data = await server.data();
    if (
      code ||
      readFileSync(failed, 'utf8') !== '[]' ||
      !Object.values(changes).every((it) => isIn(data, it))
    ) {
      throw new Error(`the scenario of ${app} did not go through`);
    }
    return ms;
  } finally {
    await server.stop();
  }
}

const [writegate, out, pairs, ...apps] = process.argv.slice(2);
const dir = mkdtempSync(join(tmpdir(), 'writegate-bench-'));
const lines = ['| app | no gate | recorded | ratio (95%), target 1.05× |', '|---|--:|--:|--:|'];
try {
  for (const app of apps) {
    /** @type {string[]} */
    let command = [];
    async function gated() {
      const policy = readFileSync(join(APPS, app, 'policy.toml'), 'utf8');
      const browser = await startGated(resolve(writegate), { policy }, dir, ['--mode', 'record']);
      command = browser.command;
      return browser;
    }
    const sides = [gated, () => startAlone(command, dir)].map((start) => ({
      start,
      ms: /** @type {number[]} */ ([]),
    }));
    for (let pair = 0; pair <= count('pairs', pairs); pair++) {
      for (const { start, ms } of pair % 2 ? sides.toReversed() : sides) ms.push(await time(app, start, dir));
    }
    const [recorded, alone] = sides.map(({ ms }) => ms.slice(1));
    const [ratio, low, high] = Object.values(ratioOfPairs(recorded, alone)).map((it) => it.toFixed(2));
    const seconds = [alone, recorded].map((ms) => `${(median(ms) / 1000).toFixed(2)} s`);
    lines.push(`| ${app} | ${seconds.join(' | ')} | ${ratio}× (${low}–${high}) |`);
  }
} finally {
  rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
}
mkdirSync(out, { recursive: true });
writeFileSync(join(out, 'apps.md'), `${lines.join('\n')}\n`);
console.log(lines.join('\n'));
process.exit();
