// A DevTools client that enables no domain unless asked to.
import { once } from 'node:events';
import { createRequire } from 'node:module';

/** @import { Readable, Writable } from 'node:stream' */
/** @typedef {Awaited<ReturnType<DevTools['open']>>} Tab */

const PAUSED = /^\{"method":"Fetch\.requestPaused","params":\{"requestId":"([^"]+)"/;

export class DevTools {
  /** @type {Map<number, (answer: { error?: { message: string }, result?: unknown }) => void>} */
  #pending = new Map();
  #lastId = 0;
  #write;
  /** @type {(requestId: string) => void} */
  onPaused = () => {};

  /** @param {(message: string) => void} write */
  constructor(write) {
    this.#write = write;
  }

  /** @param {string} url */
  static async overSocket(url) {
    const Socket = createRequire(new URL('../../.tools/npm/rigs/', import.meta.url))('ws');
    const socket = new Socket(url, { perMessageDeflate: false });
    await once(socket, 'open');
    const client = new DevTools((message) => socket.send(message));
    socket.on('message', (/** @type {Buffer} */ message) => client.#receive([message]));
    socket.on('error', () => client.#lose()).on('close', () => client.#lose());
    return client;
  }

  /** @param {Writable} input @param {Readable} output */
  static overPipe(input, output) {
    const client = new DevTools((message) => input.write(`${message}\0`));
    /** @type {Buffer[]} */
    let parts = [];
    output.on('data', (/** @type {Buffer} */ bytes) => {
      for (let end = bytes.indexOf(0); end >= 0; end = bytes.indexOf(0)) {
        client.#receive([...parts, bytes.subarray(0, end)]);
        parts = [];
        bytes = bytes.subarray(end + 1);
      }
      parts.push(bytes);
    });
    for (const pipe of [input, output])
      pipe.on('error', () => client.#lose()).on('close', () => client.#lose());
    return client;
  }

  /** A paused request is answered from its first bytes, so Fetch pays for no parsing. @param {Buffer[]} parts */
  #receive(parts) {
    const start = Buffer.concat(parts, 200).toString();
    const paused = PAUSED.exec(start);
    if (paused) return this.onPaused(paused[1]);
    // Listening must cost only what it costs the browser.
    if (start.startsWith('{"method":"Network.')) return;
    const message = JSON.parse(Buffer.concat(parts).toString());
    if (message.method === 'Fetch.requestPaused') this.onPaused(message.params.requestId);
    this.#pending.get(message.id)?.(message);
    this.#pending.delete(message.id);
  }

  #lose() {
    for (const settle of this.#pending.values()) settle({ error: { message: 'the browser is gone' } });
  }

  /** @template T @param {string} method @param {object} params @param {string} [sessionId] @returns {Promise<T>} */
  send(method, params = {}, sessionId) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#pending.set(id, ({ error, result }) =>
        error ? reject(new Error(`${method}: ${error.message}`)) : resolve(/** @type {T} */ (result)),
      );
      this.#write(JSON.stringify({ id, method, params, sessionId }));
    });
  }

  /** A tab in a window of its own, so that it is never in the background. */
  async open() {
    const { targetId } = await this.send('Target.createTarget', { url: 'about:blank', newWindow: true });
    const { sessionId } = await this.send('Target.attachToTarget', { targetId, flatten: true });
    /** @template T @param {string} method @param {object} params @returns {Promise<T>} */
    const send = (method, params) => this.send(method, params, sessionId);
    return {
      send,
      close: () => this.send('Target.closeTarget', { targetId }),
      /** @param {string} url */
      async go(url) {
        const { errorText } = await send('Page.navigate', { url });
        if (errorText) throw new Error(`cannot load ${url}: ${errorText}`);
      },
      /**
       * Calls `code` in the page.
       * @template {unknown[]} A
       * @template R
       * @param {(...args: A) => R} code
       * @param {A} args
       * @returns {Promise<Awaited<R>>}
       */
      async run(code, ...args) {
        const expression = `(${code})(...${JSON.stringify(args)})`;
        const call = { expression, awaitPromise: true, returnByValue: true };
        const { result, exceptionDetails } = await send('Runtime.evaluate', call);
        if (exceptionDetails) throw new Error(result.description ?? exceptionDetails.text);
        return result.value;
      },
    };
  }
}
