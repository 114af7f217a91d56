// Calls of the control API.
import { Agent, type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { components } from './openapi';

/** Every type of the control API, generated from its OpenAPI document. */
export type Schemas = components['schemas'];

export class GateError extends Error {
  override name = 'GateError';

  /** `code` is the control API's, or else `unreachable`, `command_failed` or `no_binary`. */
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export class Api {
  readonly #token: string;

  constructor(
    readonly url: string,
    token: string,
  ) {
    this.#token = token;
  }

  /** What makes a `writegate` command use this gate and token. */
  get variables(): Record<string, string> {
    return { WRITEGATE_URL: this.url, WRITEGATE_TOKEN: this.#token };
  }

  async call<T>(method: string, path: string, body?: object): Promise<T> {
    // An agent of its own, since the global one may follow HTTP_PROXY.
    const options = { method, headers: { authorization: `Bearer ${this.#token}` }, agent: new Agent() };
    let answer: IncomingMessage;
    let content: unknown;
    try {
      answer = await new Promise((resolve, reject) =>
        request(new URL(path, this.url), options, resolve).on('error', reject).end(JSON.stringify(body)),
      );
      content = await json(answer);
    } catch (error) {
      throw new GateError('unreachable', `no gate answers at ${this.url} (${error})`);
    }
    if (answer.statusCode === 200) return content as T;
    const { code, message } = content as Schemas['Problem'];
    throw new GateError(code, message);
  }
}
