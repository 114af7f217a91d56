// The two browsers: one under `writegate run`, and its twin with no gate.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { DevTools } from './devtools.mjs';
import { HOSTS } from './origin.mjs';

/** @import { Readable, Writable } from 'node:stream' */
/** @import { Origin } from './origin.mjs' */
/** @typedef {{ state: string, url: string, body?: { size: number, complete: boolean } }} Write */
/** @typedef {{ writes: Write[], coverage: { complete: boolean, notes: string[] } }} Report */
/** @typedef {ReturnType<typeof startBare>} Bare */

/** The flags that tie a browser to its gate or its profile. */
const TIES = /^--(proxy-|host-resolver-rules|ignore-certificate-errors|user-data-dir|remote-debugging-)/;

/** @param {string} writegate @param {{ ca?: string, policy?: string }} site @param {string} dir @param {string[]} options */
export async function startGated(
  writegate,
  { ca, policy = `allowed_hosts = ["${HOSTS}"]\n` },
  dir,
  options = [],
) {
  mkdirSync(dir, { recursive: true });
  writeFileSync(join(dir, 'policy.toml'), policy);
  const inherited = Object.entries(process.env).filter(([name]) => !/^WRITEGATE_(?!BROWSER$)/.test(name));
  const own = { WRITEGATE_HOME: join(dir, 'home'), WRITEGATE_UPSTREAM_CA: ca };
  // The operation lasts until its stdin closes, so the gate ends when this process does.
  const run = ['run', '--headless', '--keep-going', '--no-prompt', '--policy', 'policy.toml', ...options];
  const start = performance.now();
  const gate = spawn(writegate, [...run, '--', 'sh', '-c', 'echo "$WRITEGATE_CDP_URL"; cat'], {
    cwd: dir,
    env: { ...Object.fromEntries(inherited), ...own },
  });
  let log = '';
  gate.stderr.on('data', (text) => {
    log += text;
  });
  const ended = once(gate, 'close');
  const [url] = await Promise.race([once(createInterface(gate.stdout), 'line'), ended]);
  const start_ms = performance.now() - start;
  if (!String(url).startsWith('ws://')) throw new Error(`writegate did not start a browser:\n${log}`);
  const devtools = await DevTools.overSocket(url);
  const { commandLine } = await devtools.send('SystemInfo.getInfo');
  const { product } = await devtools.send('Browser.getVersion');
  return {
    devtools,
    url: String(url),
    /** Until its operation ran. */
    start_ms,
    version: String(product),
    command: String(commandLine)
      .replace(' about:blank', '')
      .split(/ (?=--)/)
      .filter((word) => !TIES.test(word)),
    async stop() {
      gate.stdin.end();
      await ended;
    },
    /** Exists once the gate has stopped. @returns {Report} */
    report: () => JSON.parse(readFileSync(join(dir, 'write-gate.json'), 'utf8')),
  };
}

/** @param {string[]} command the gated browser's, without its ties @param {Origin} origin @param {string} dir */
export function startBare([program, ...flags], origin, dir) {
  const own = [
    `--user-data-dir=${mkdtempSync(join(dir, 'profile-'))}`,
    `--ignore-certificate-errors-spki-list=${origin.spki}`,
    // Only the site resolves, so the browser stays on loopback.
    `--host-resolver-rules=MAP ${HOSTS} 127.0.0.1,MAP * ~NOTFOUND`,
    '--no-proxy-server',
    '--remote-debugging-pipe',
  ];
  const browser = spawn(program, [...flags, ...own, 'about:blank'], {
    stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'],
  });
  const ended = once(browser, 'exit');
  const [input, output] = browser.stdio.slice(3);
  return {
    devtools: DevTools.overPipe(/** @type {Writable} */ (input), /** @type {Readable} */ (output)),
    async stop() {
      browser.kill('SIGKILL');
      await ended;
    },
  };
}
