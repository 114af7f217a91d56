// An app's server, by way of its `app` script.
import { execFileSync, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const START_MS = 180_000;

/** Two ports below those that the system hands out, so that nothing is given one while the app starts. */
export async function freePorts() {
  const ports = new Set();
  while (ports.size < 2) {
    const port = randomInt(20_000, 32_000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue;
      throw error;
    }
    await once(server.close(), 'close');
    ports.add(`${port}`);
  }
  return [...ports];
}

function hasProcesses(group) {
  try {
    return process.kill(-group, 0);
  } catch {
    return false;
  }
}

/** Starts the app on fresh data. The caller must `stop` it, even if `ready` throws. */
export async function startServer(script, ports, logFile) {
  const log = openSync(logFile, 'w');
  const child = spawn(script, ['start', ...ports], { stdio: ['ignore', log, log], detached: true });
  closeSync(log);
  const ended = once(child, 'exit');
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const read = () => execFileSync(script, ['state', ...ports], { encoding: 'utf8' });
  const answers = () =>
    fetch(`http://127.0.0.1:${ports[0]}/`, { redirect: 'manual' }).then(
      (answer) => answer.arrayBuffer(),
      () => false,
    );

  return {
    port: ports[0],

    /** Returns once the app answers, and its data fits `seeded`. */
    async ready(seeded, signal) {
      const end = Date.now() + START_MS;
      while (!((await answers()) && seeded.test(read()))) {
        if (!isRunning() || Date.now() > end) throw new Error('the app did not start; see app.log');
        await sleep(500, null, { signal });
      }
    },

    /** The app's data, once it has stopped changing: some apps answer a write before they store it. */
    async data() {
      let last = read();
      for (let tries = 0; tries < 30; tries++) {
        await sleep(1000);
        const now = read();
        if (now === last) return now;
        last = now;
      }
      throw new Error("the app's data keeps changing");
    },

    async stop() {
      if (isRunning()) process.kill(-child.pid);
      await ended;
      // Its workers hold the app's lock until they have ended too.
      for (let tries = 0; tries < 100 && hasProcesses(child.pid); tries++) await sleep(100);
    },
  };
}
