// A typed client of writegate.
import type { ChildProcess } from 'node:child_process';
import { Api, GateError, type Schemas } from './api';
import { background, command, exited } from './binary';
import { Session } from './session';

export { binaryPath } from './binary';
export { GateError, type Schemas, Session };
export type Write = Schemas['Write'];
export type Report = Schemas['Report'];

/** The options of `writegate session open`. */
export interface OpenOptions {
  mode?: Schemas['Mode'];
  /** The path of a policy file. */
  policy?: string;
  /** Start no browser: the client uses the session's `proxy`. */
  noBrowser?: boolean;
  headless?: boolean;
  url?: string;
  profile?: string;
  simulate?: boolean;
  /** With mode `ask`: keep the writes, and send them as one job once it is approved. */
  stage?: boolean;
  pageNotice?: boolean;
  /** In seconds. */
  askTimeout?: number;
  /** The path of a plan. */
  commit?: string;
  task?: string;
}

export class Gate {
  private constructor(
    /** For any route that has no method here. */
    readonly api: Api,
    private readonly daemon?: ChildProcess,
  ) {}

  /**
   * Finds the gate that is running, as the command line does. The token is `WRITEGATE_TOKEN`, or else the
   * approver's, from the home.
   */
  static async connect(options: { url?: string; token?: string } = {}): Promise<Gate> {
    const { url = process.env.WRITEGATE_URL, token = process.env.WRITEGATE_TOKEN } = options;
    if (url && token) return new Gate(new Api(url, token));
    const env = { ...process.env, WRITEGATE_URL: url, WRITEGATE_TOKEN: token };
    const found = await command<{ url: string | null; token: string }>(['token', 'show'], env);
    if (found.url) return new Gate(new Api(found.url, found.token));
    throw new GateError('unreachable', 'no gate is running; use Gate.start(), or run `writegate serve`');
  }

  /** Starts a daemon, which lasts until `stop()` or until this process exits. */
  static async start(): Promise<Gate> {
    const { child, line } = await background(['serve', '--json'], process.env);
    const end = () => child.kill();
    process.once('exit', end);
    child.once('exit', () => process.off('exit', end));
    return new Gate((await Gate.connect({ url: JSON.parse(line).url })).api, child);
  }

  /** Closes the sessions of a daemon that `start()` started, and ends it. */
  async stop(): Promise<void> {
    if (this.daemon?.kill()) await exited(this.daemon);
  }

  /** The command line opens it, so a policy's file, secrets and schemas are read in the usual way. */
  async open(options: OpenOptions = {}): Promise<Session> {
    const flags = Object.entries(options).flatMap(([name, value]) => {
      const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
      return value === undefined || value === false ? [] : [value === true ? flag : `${flag}=${value}`];
    });
    const env = { ...process.env, ...this.api.variables };
    return new Session(this.api, await command<Schemas['Opened']>(['session', 'open', ...flags], env));
  }

  /** A session that is open already, such as `WRITEGATE_SESSION`. */
  async session(id: string): Promise<Session> {
    return new Session(this.api, await this.api.call('GET', `/v1/sessions/${encodeURIComponent(id)}`));
  }

  /** The writes that wait for a person, oldest first. */
  pending(): Promise<Write[]> {
    return this.api.call('GET', '/v1/pending');
  }

  approve(id: string): Promise<Write> {
    return this.api.call('POST', `/v1/writes/${encodeURIComponent(id)}/approve`);
  }

  deny(id: string): Promise<Write> {
    return this.api.call('POST', `/v1/writes/${encodeURIComponent(id)}/deny`);
  }
}
