// One app, on one server, in one folder: what each check does its work with.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const RUN_MS = 600_000;
export const apps = fileURLToPath(new URL('..', import.meta.url));
const bin = resolve(process.env.WRITEGATE_BIN || join(apps, '../../target/debug/writegate'));

export const isIn = (data, { shows, lacks }) => (shows ? shows.test(data) : !lacks.test(data));

export class Trial {
  /** What fails the app. */
  faults = [];
  /** What does not. */
  notes = [];
  /** Its cells in the table of docs/apps.md, by their headings. */
  cells = {};
  server = null;

  constructor(app, scenario, dir, signal) {
    Object.assign(this, { app, scenario, dir, signal });
  }

  path(name) {
    return join(this.dir, name);
  }

  json(name) {
    return JSON.parse(fs.readFileSync(this.path(name), 'utf8'));
  }

  /** The app's data, of which NAME.txt keeps a copy. */
  async data(name) {
    const text = await this.server.data();
    fs.writeFileSync(this.path(`${name}.txt`), text);
    return text;
  }

  /** Runs writegate with its output in NAME.log, and throws unless it exits with one of `codes`. */
  async writegate(name, args, codes = [0]) {
    this.signal.throwIfAborted();
    const log = fs.openSync(this.path(`${name}.log`), 'w');
    const env = { ...process.env, WRITEGATE_HOME: this.path('home') };
    const child = spawn(bin, args, { cwd: this.dir, env, stdio: ['ignore', log, log] });
    fs.closeSync(log);
    const end = () => child.kill();
    const timer = setTimeout(end, RUN_MS);
    this.signal.addEventListener('abort', end);
    try {
      const [code] = await once(child, 'exit');
      if (!codes.includes(code)) throw new Error(`writegate ${args[0]} exited ${code}; see ${name}.log`);
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener('abort', end);
    }
  }

  /** Takes the scenario through the gate, with its report in NAME.json, and returns the reads that failed. */
  async play(name, policy, flags = []) {
    const url = `http://${this.scenario.host}:${this.server.port}`;
    const drive = [process.execPath, join(apps, 'lib/drive.mjs'), this.app, url, this.path(`${name}.reads`)];
    const run = ['run', '--headless', '--keep-going', '--policy', policy, '--report', `${name}.json`];
    // 3 is a run in which a write was not sent.
    await this.writegate(name, [...run, ...flags, '--', ...drive], [0, 3]);
    if (!fs.existsSync(drive.at(-1))) throw new Error(`the scenario did not end; see ${name}.log`);
    return this.json(`${name}.reads`);
  }

  /** The files that writegate wrote and that show a secret, those of its home too. */
  leaks() {
    const written = fs.readdirSync(this.dir, { recursive: true }).filter((name) => {
      const isOurs = /^home\/|\.(json|toml)$/.test(name);
      return isOurs && fs.lstatSync(this.path(name)).isFile();
    });
    return written.filter((name) => {
      const bytes = fs.readFileSync(this.path(name));
      return this.scenario.secrets.some((secret) => bytes.includes(secret));
    });
  }
}
