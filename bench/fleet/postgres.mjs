// A PostgreSQL server on loopback, with its default settings for durability.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';

/** @typedef {Awaited<ReturnType<typeof startPostgres>>} Postgres */

/** Debian keeps them off the PATH. @param {string} name */
function program(name) {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort().reverse() : [];
  return versions.map((it) => join(debian, it, 'bin', name)).find(existsSync) ?? name;
}

/** The server refuses to run as root. */
function owner() {
  const id = (/** @type {string} */ flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid?.() === 0 ? { uid: id('-u'), gid: id('-g') } : undefined;
}

/** Below the range that the system gives to outgoing connections, so that none takes it while the server is down. */
async function quietPort() {
  for (let port = 15_432; ; port++) {
    const probe = createServer().listen(port, '127.0.0.1');
    if (await once(probe, 'listening').catch(() => undefined))
      return once(probe.close(), 'close').then(() => port);
  }
}

export async function startPostgres() {
  // It is on a disk, which /tmp may not be, and another user can reach it.
  const cwd = mkdtempSync('/var/tmp/writegate-fleet-');
  const [user, port] = [owner(), await quietPort()];
  if (user) chownSync(cwd, user.uid, user.gid);
  const as = { ...user, cwd, env: { LC_ALL: 'C', PATH: process.env.PATH } };
  const run = async (/** @type {string} */ name, /** @type {string[]} */ args) =>
    (await promisify(execFile)(program(name), args, as)).stdout.trim();
  await run('initdb', '-D data -U bench -A trust -E UTF8 --no-locale --no-sync'.split(' '));
  const url = (/** @type {string} */ database) => `postgres://bench@127.0.0.1:${port}/${database}`;

  async function start() {
    const args = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', ''];
    const child = spawn(program('postgres'), args, { ...as, stdio: ['ignore', 'ignore', 'pipe'] });
    let said = '';
    await new Promise((ready, failed) => {
      createInterface(child.stderr).on('line', (line) => {
        said = line;
        if (line.includes('ready to accept connections')) ready(undefined);
      });
      child.on('exit', () => failed(new Error(`PostgreSQL did not start: ${said}`)));
    });
    return child;
  }
  let server = await start();
  process.on('exit', () => {
    server.kill('SIGQUIT');
    rmSync(cwd, { recursive: true, force: true, maxRetries: 5 });
  });
  return {
    url,
    run,
    /** @param {string} database @param {string} sql */
    query: (database, sql) => run('psql', ['-XAtq', '-c', sql, url(database)]),
    /** An immediate stop, after which it recovers from its log as after a crash. */
    async crash() {
      server.kill('SIGQUIT');
      await once(server, 'exit');
      server = await start();
    },
  };
}
