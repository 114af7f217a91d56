// Two sites on loopback with TLS, one of HTTP/1.1 and one of h2. A request's path names its fault.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { createServer } from 'node:https';
import { createRequire } from 'node:module';
import { join } from 'node:path';

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { ServerHttp2Stream } from 'node:http2' */
/** @import { AddressInfo, Server } from 'node:net' */
/** @import { Readable } from 'node:stream' */
/** @import { Log } from './log.mjs' */
/** @typedef {Awaited<ReturnType<typeof startOrigins>>} Origins */
/** @typedef {{ answer(length: number, body: Buffer): void, reset(): void }} Reply */

export const ws = createRequire(new URL('../../.tools/npm/rigs/', import.meta.url))('ws');
export const HOST = 'soak.localhost';
/** What the placeholder of a session with a credential stands for. */
export const KEY = 'sk_soak_4eC39HqLyjWDarjtT1zdp7dc';
export const FAULTS = { none: 76, stall: 4, silence: 4, reset: 4, late_reset: 4, short: 4, long: 4 };
export const FILLER = Buffer.alloc(4 << 20, 'soak ');
const STALL_MS = 2000;
const ignore = () => {};

/** @param {string} dir takes the certificates @param {Log} log */
export async function startOrigins(dir, log) {
  const { ca, ...identity } = certify(dir);
  // No time-out of an origin may tidy up after the gate.
  const h1 = createServer({ ...identity, requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) =>
    serve(log, 'h1', request.url ?? '', request.headers.authorization, request, replyH1(request, response)),
  );
  const h2 = createSecureServer({ ...identity, maxSessionMemory: 100 });
  h2.on('stream', (/** @type {ServerHttp2Stream} */ stream, headers) =>
    serve(log, 'h2', headers[':path'] ?? '', headers.authorization, stream, replyH2(stream)),
  );
  const sockets = new ws.WebSocketServer({ noServer: true });
  h1.on('upgrade', (request, socket, head) => {
    log.arrive(request.url ?? '');
    sockets.handleUpgrade(request, socket, head, (/** @type {any} */ peer) => converse(log, peer));
  });
  return { ca, h1: await listen(h1), h2: await listen(h2) };
}

/**
 * A write has arrived once its head has, whatever becomes of its body.
 * @param {Log} log @param {string} protocol @param {string} path @param {string | undefined} key
 * @param {Readable} body @param {Reply} reply
 */
function serve(log, protocol, path, key, body, reply) {
  log.arrive(path);
  if (key) log.count('origin: got a key');
  if (key && key !== `Bearer ${KEY}`) log.wrong.push(`${path} came with ${key}`);
  const [, kind, fault, size] = path.split('/');
  log.count(`${protocol} origin: ${kind}`);
  const happen = () => log.count(`${protocol} origin fault: ${fault}`);
  // It shows a key that it was given, which the gate must take out again.
  const bytes = key
    ? Buffer.concat([Buffer.from(key), FILLER], Number(size))
    : FILLER.subarray(0, Number(size));
  body.on('error', ignore).on('end', () => {
    if (fault === 'none' || fault === 'stall') reply.answer(bytes.length, bytes);
    if (fault === 'short') reply.answer(bytes.length * 2, bytes);
    if (fault === 'long') reply.answer(bytes.length >> 1, bytes);
    if (fault === 'late_reset') reply.reset();
    if (fault !== 'reset') happen();
  });
  if (fault === 'reset') {
    happen();
    reply.reset();
  } else if (fault === 'stall') setTimeout(() => body.resume(), STALL_MS);
  else body.resume();
}

/** The TCP socket under each TLS one, by the peer's port and its own. @type {Map<string, import('node:net').Socket>} */
const beneath = new Map();
const ends = (/** @type {import('node:net').Socket} */ socket) => `${socket.remotePort}>${socket.localPort}`;

/** @param {IncomingMessage} request @param {ServerResponse} response @returns {Reply} */
function replyH1({ socket }, response) {
  return {
    answer(length, body) {
      response.writeHead(200, { 'content-length': length });
      if (length > body.length) response.write(body, () => socket.end());
      else response.end(body);
    },
    reset: () => beneath.get(ends(socket))?.resetAndDestroy(),
  };
}

/** @param {ServerHttp2Stream} stream @returns {Reply} */
function replyH2(stream) {
  return {
    answer(length, body) {
      if (stream.closed || stream.destroyed) return;
      stream.respond({ ':status': 200, 'content-length': length });
      stream.end(body);
    },
    reset: () => stream.destroy(new Error('reset')),
  };
}

/** Answers in graphql-transport-ws, on any socket. @param {Log} log @param {any} peer */
function converse(log, peer) {
  peer.on('error', ignore).on('message', (/** @type {Buffer} */ bytes) => {
    const text = bytes.toString();
    log.arrive(text);
    const { type, id } = JSON.parse(text);
    if (type === 'connection_init') return peer.send('{"type":"connection_ack"}');
    log.count('h1 origin: message');
    if (id !== 'drop') return peer.send(JSON.stringify({ type: 'complete', id }));
    log.count('h1 origin fault: dropped socket');
    peer.terminate();
  });
}

/** @param {Server} server */
async function listen(server) {
  server.on('connection', (socket) => {
    const key = ends(socket);
    beneath.set(key, socket.setNoDelay());
    socket.on('close', () => beneath.get(key) === socket && beneath.delete(key));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `${HOST}:${/** @type {AddressInfo} */ (server.address()).port}`;
}

/** @param {string} dir */
function certify(dir) {
  const common = 'req -x509 -days 30 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
  const leaf = `-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:${HOST}`;
  for (const [name, options] of Object.entries({ ca: '-addext keyUsage=keyCertSign', leaf })) {
    const command = `${common} -subj /CN=${name} -out ${name}.pem -keyout ${name}.key ${options}`;
    execFileSync('openssl', command.split(' '), { cwd: dir, stdio: 'pipe' });
  }
  const read = (/** @type {string} */ name) => readFileSync(join(dir, name));
  return { ca: join(dir, 'ca.pem'), cert: read('leaf.pem'), key: read('leaf.key') };
}
