// Puts a test runner's process behind a gate, on a proxy port of its own.
import type { ChildProcess } from 'node:child_process';
import { background, exited } from './binary';
import { Gate, GateError, type Schemas, type Session } from './index';

const MAX_NAME_LENGTH = 200;
/** An operation that hands over its variables, and lasts as long as this process keeps its stdin open. */
const HAND_OVER = 'console.log(JSON.stringify(process.env)); process.stdin.resume()';

export class Worker {
  private constructor(
    readonly session: Session,
    private readonly name: string,
    private readonly ownRun?: ChildProcess,
  ) {}

  /** Joins the session of `writegate run`. With none, it starts a run whose report goes to `report`. */
  static async start(name: string, report: string): Promise<Worker> {
    const { env } = process;
    const ownRun = env.WRITEGATE_SESSION ? undefined : await startRun(report);
    if (!env.WRITEGATE_PRELOAD || !env.WRITEGATE_SESSION) {
      const remedy = 'Run the suite under `writegate run` or `writegate session do`, or unset it';
      throw new GateError('invalid', `WRITEGATE_SESSION is set without its other variables. ${remedy}`);
    }
    require(env.WRITEGATE_PRELOAD);
    const worker = new Worker(await (await Gate.connect()).session(env.WRITEGATE_SESSION), name, ownRun);
    const [shared, { proxy }] = [env.WRITEGATE_PROXY, await worker.beginScope()];
    for (const [name, value] of Object.entries(env)) if (value === shared) env[name] = proxy;
    return worker;
  }

  /** With no name, it only ends the last test's scope. */
  beginScope(name?: string, simulate = false): Promise<Schemas['ScopeBegun']> {
    const short = name && [...name.toWellFormed()].slice(-MAX_NAME_LENGTH).join('');
    return this.session.beginScope({ worker: this.name, name: short, simulate });
  }

  async stop(): Promise<void> {
    this.ownRun?.stdin?.end();
    if (this.ownRun) await exited(this.ownRun);
  }
}

async function startRun(report: string): Promise<ChildProcess> {
  const mode = `--mode=${process.env.WRITEGATE_MODE || 'rehearse'}`;
  const run = ['run', '--no-browser', '--keep-going', '--no-prompt', mode, `--report=${report}`];
  const { child, line } = await background([...run, '--', process.execPath, '-e', HAND_OVER], process.env);
  Object.assign(process.env, JSON.parse(line));
  return child;
}
