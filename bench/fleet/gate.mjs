// One host of the fleet: a home, and a gate with a standing session in mode `record`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** @import { ChildProcess } from 'node:child_process' */

/** @type {Set<ChildProcess>} */
const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

export class Host {
  /** Its proxy's port, or 0 while it is down. */
  port = 0;
  /** @type {ChildProcess | undefined} */
  #gate;
  #writegate;
  #env;

  /** @param {string} writegate @param {string} dir @param {string} ledger */
  constructor(writegate, dir, ledger) {
    this.dir = mkdtempSync(join(dir, 'host-'));
    this.log = join(dir, 'gates.log');
    this.#writegate = writegate;
    this.#env = { WRITEGATE_HOME: join(this.dir, 'home'), WRITEGATE_LEDGER: ledger };
    writeFileSync(join(this.dir, 'policy.toml'), 'allowed_hosts = ["127.0.0.1"]\n');
  }

  /** @param {string[]} args */
  command(...args) {
    const child = spawn(this.#writegate, args, { env: this.#env, cwd: this.dir });
    running.add(child.on('exit', () => running.delete(child)));
    child.stderr.on('data', (said) => appendFileSync(this.log, said));
    return child;
  }

  async start() {
    const gate = this.command(
      ...'serve --json --proxy 127.0.0.1:0 --mode record --policy policy.toml'.split(' '),
    );
    const [ready] = await Promise.race([once(createInterface(gate.stdout), 'line'), once(gate, 'close')]);
    if (typeof ready !== 'string') throw new Error(`a gate did not start: see ${this.log}`);
    this.#gate = gate;
    this.port = Number(new URL(JSON.parse(ready).session.proxy).port);
    return this;
  }

  /** @param {NodeJS.Signals} signal */
  async end(signal) {
    this.port = 0;
    if (!this.#gate?.kill(signal)) throw new Error(`a gate ended by itself: see ${this.log}`);
    await once(this.#gate, 'exit');
  }
}
