// A session's client. It keeps its connections, as a browser does, and never retries.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request as plainRequest } from 'node:http';
import { connect as connectH2 } from 'node:http2';
import { Agent, request } from 'node:https';
import { connect, createSecureContext } from 'node:tls';
import { HOST, ws } from './origin.mjs';

/** @import { ClientHttp2Session } from 'node:http2' */
/** @import { Duplex, Readable, Writable } from 'node:stream' */
/**
 * With `partial`, half of the body is sent and no more.
 * @typedef {{ authority: string, path: string, body?: Buffer, type?: string, partial?: boolean }} Call
 * @typedef {{ status: number, size: number, start: string }} Got
 */

const ignore = () => {};

export class Client {
  /** @type {Set<Duplex>} */
  #sockets = new Set();
  /** @type {Map<string, Promise<ClientHttp2Session>>} */
  #h2 = new Map();
  #agent = new Agent({ keepAlive: true, maxFreeSockets: 2 });
  #retired = false;
  #proxy;
  #trust;
  /** Sent with each request. @type {Record<string, string>} */
  #always;

  /** @param {{ proxy: string, ca: string, placeholders?: Record<string, string> }} session */
  constructor({ proxy, ca, placeholders }) {
    this.#always = placeholders ? { authorization: `Bearer ${placeholders.SOAK_KEY}` } : {};
    this.#proxy = proxy;
    this.#trust = createSecureContext({ ca: readFileSync(ca) });
    /** @param {{ port: number }} to @param {(error: Error | null, socket?: Duplex) => void} done */
    const createConnection = ({ port }, done) => {
      this.#tunnel(`${HOST}:${port}`, 'http/1.1').then((socket) => done(null, socket), done);
    };
    Object.assign(this.#agent, { createConnection });
  }

  /** Dials no more: once the session has closed, its port may be another's. */
  retire() {
    this.#retired = true;
  }

  hangUp() {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** @param {string} authority @param {string} protocol */
  async #tunnel(authority, protocol) {
    if (this.#retired) throw new Error('the session is closing');
    const options = { method: 'CONNECT', path: authority, headers: { host: authority }, agent: false };
    const [response, socket] = await once(plainRequest(this.#proxy, options).end(), 'connect');
    socket.setNoDelay().on('error', ignore);
    if (response.statusCode !== 200) {
      socket.destroy();
      throw new Error(`CONNECT got ${response.statusCode}`);
    }
    const secure = connect({
      socket,
      servername: HOST,
      secureContext: this.#trust,
      ALPNProtocols: [protocol],
    });
    this.#sockets.add(secure);
    secure.on('error', ignore).on('close', () => this.#sockets.delete(secure));
    await once(secure, 'secureConnect');
    return secure;
  }

  /** Rejects unless the answer comes whole. @param {Call} call @param {AbortSignal} signal @returns {Promise<Got>} */
  async h1(call, signal) {
    const options = {
      method: call.body ? 'POST' : 'GET',
      headers: { ...headers(call), ...this.#always },
      agent: this.#agent,
      signal,
    };
    const sent = request(`https://${call.authority}${call.path}`, options).on('error', ignore);
    write(sent, call);
    const [response] = await once(sent, 'response', { signal });
    const got = await drain(response).finally(() => call.partial && sent.destroy());
    return { status: response.statusCode, ...got };
  }

  /** The same over h2. @param {Call} call @param {AbortSignal} signal @returns {Promise<Got>} */
  async h2(call, signal) {
    const head = {
      ':method': call.body ? 'POST' : 'GET',
      ':path': call.path,
      ...headers(call),
      ...this.#always,
    };
    const stream = (await this.#connection(call.authority)).request(head, { signal }).on('error', ignore);
    let [status, length] = [0, Number.NaN];
    stream.on('response', (got) => {
      [status, length] = [Number(got[':status']), Number(got['content-length'])];
    });
    if (call.body) write(stream, call);
    const got = await drain(stream).finally(() => stream.destroy());
    // Node ends a stream quietly when its connection goes.
    if (!status || stream.rstCode || got.size < length) throw new Error('the stream broke off');
    return { status, ...got };
  }

  /** @param {string} authority */
  #connection(authority) {
    const kept = this.#h2.get(authority);
    if (kept) return kept;
    const forget = () => this.#h2.get(authority) === made && this.#h2.delete(authority);
    /** @type {Promise<ClientHttp2Session>} */
    const made = this.#tunnel(authority, 'h2').then((socket) =>
      connectH2(`https://${authority}`, { createConnection: () => socket, maxSessionMemory: 100 })
        .on('error', forget)
        .on('goaway', forget)
        .on('close', forget),
    );
    made.catch(forget);
    this.#h2.set(authority, made);
    return made;
  }

  /** @param {string} authority @param {string} path @param {AbortSignal} signal */
  async socket(authority, path, signal) {
    const tunnel = await this.#tunnel(authority, 'http/1.1');
    const options = { createConnection: () => tunnel, perMessageDeflate: false };
    const peer = new ws.WebSocket(`wss://${authority}${path}`, 'graphql-transport-ws', options).on(
      'error',
      ignore,
    );
    await once(peer, 'open', { signal }).catch((error) => {
      tunnel.destroy();
      throw error;
    });
    return peer;
  }
}

/** @param {Call} call */
const headers = ({ body, type }) => (body ? { 'content-type': type, 'content-length': body.length } : {});

/** @param {Writable} to @param {Call} call */
function write(to, { body, partial }) {
  if (body && partial) to.write(body.subarray(0, body.length >> 1));
  else to.end(body);
}

/** @param {Readable} body @returns {Promise<{ size: number, start: string }>} */
function drain(body) {
  let [size, start] = [0, ''];
  return new Promise((resolve, reject) => {
    body.on('data', (chunk) => {
      if (size < 100) start += chunk.toString('latin1', 0, 100);
      size += chunk.length;
    });
    body.on('end', () => resolve({ size, start })).on('error', reject);
    body.on('close', () => reject(new Error('the answer broke off')));
  });
}
