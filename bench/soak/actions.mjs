// One thing that a client does: a request, or a talk on a WebSocket.
import { PATIENCE_MS } from './gate.mjs';
import { FAULTS, FILLER, KEY } from './origin.mjs';

/** @import { Client } from './client.mjs' */
/** @import { Dice } from './dice.mjs' */
/** @import { Log, Mode } from './log.mjs' */
/** @import { Origins } from './origin.mjs' */
/** @typedef {{ id: string, mode: Mode, client: Client, origins: Origins, log: Log }} Session */

const READ_PATIENCE_MS = 20_000;
const KINDS = { read: 55, write: 32, upload: 4, socket: 9 };
const ANSWERS = { approve: 60, deny: 25, ignore: 15 };

/** @param {Session} session @param {Dice} dice */
export async function act(session, dice) {
  const kind = dice.pick(KINDS);
  const leave = new AbortController();
  const doing = { what: `a ${kind}` };
  const giveUp = () => {
    session.log.wrong.push(`${doing.what} of ${session.id} hung`);
    leave.abort();
  };
  // A session's end would hide a read that hangs for less than its life.
  const timers = [setTimeout(giveUp, kind === 'read' ? READ_PATIENCE_MS : PATIENCE_MS)];
  /** @param {string} who @param {number} ms */
  function hangUp(who, ms) {
    const timer = setTimeout(() => {
      session.log.count(`${who} hung up`);
      leave.abort();
    }, ms);
    timers.push(timer);
  }
  if (kind === 'socket') await talk(session, dice, leave.signal, hangUp);
  else await call(session, kind, dice, leave.signal, hangUp, doing);
  for (const timer of timers) clearTimeout(timer);
}

/** @param {Session} session @param {string} kind @param {Dice} dice */
function mark({ id, mode, log }, kind, dice) {
  return log.mark({ kind, mode, session: id, answer: dice.pick(ANSWERS) });
}

/**
 * @param {Session} session @param {string} kind @param {Dice} dice @param {AbortSignal} signal
 * @param {(who: string, ms: number) => void} hangUp @param {{ what: string }} doing
 */
async function call(session, kind, dice, signal, hangUp, doing) {
  const { client, origins, log } = session;
  const [near, far] = [dice.pick({ h1: 1, h2: 1 }), dice.pick({ h1: 1, h2: 1 })];
  const fault = dice.pick(FAULTS);
  const size = kind === 'read' ? 2 ** dice.between(8, 19) : 256;
  const path = `/${kind}/${fault}/${size}/${kind === 'read' ? 'page' : mark(session, kind, dice)}`;
  doing.what = `${near} to ${far} ${path}`;
  const partial = kind === 'upload' && dice.chance(0.2);
  if (partial) hangUp('uploader', dice.between(100, 1000));
  else if (fault === 'silence') hangUp(`${near} client`, dice.between(1000, 4000));
  else if (dice.chance(0.06)) hangUp(`${near} client`, dice.between(0, 30));
  const sent = { authority: origins[far], path, partial, ...body(kind, dice) };
  const got = await client[near](sent, signal).catch(() => undefined);
  if (got?.status !== 200 || signal.aborted) return;
  log.count(`${near} client: ${kind} answered`);
  if (got.start.includes(KEY)) log.wrong.push(`${path} showed its client the real key`);
  // A staged write's answer is made up.
  if (session.mode === 'stage' && kind !== 'read') return;
  // In h2 a body ends with its stream, and a browser takes it whatever length was declared.
  const promised = { none: size, stall: size, long: size >> 1 }[/** @type {string} */ (fault)];
  if (got.size !== promised && !(far === 'h2' && ['short', 'long'].includes(fault) && got.size === size))
    log.wrong.push(`${near} to ${far} ${path} came as a whole 200 of ${got.size} bytes`);
}

/** @param {string} kind @param {Dice} dice */
function body(kind, dice) {
  if (kind === 'read') return {};
  if (kind === 'write') {
    const fields = { amount: String(dice.between(1, 1000)), csrf: `secret${dice.between(1e8, 1e9)}` };
    if (dice.chance(0.5)) return { type: 'application/json', body: Buffer.from(JSON.stringify(fields)) };
    return {
      type: 'application/x-www-form-urlencoded',
      body: Buffer.from(String(new URLSearchParams(fields))),
    };
  }
  const file = FILLER.subarray(0, 2 ** dice.between(17, 23));
  if (dice.chance(0.5)) return { type: 'application/octet-stream', body: file };
  const head = '--cut\r\ncontent-disposition: form-data; name="file"; filename="a.txt"\r\n\r\n';
  const parts = [Buffer.from(head), file, Buffer.from('\r\n--cut--\r\n')];
  return { type: 'multipart/form-data; boundary=cut', body: Buffer.concat(parts) };
}

/**
 * `/live` has a `graphql-ws` rule. `/raw` has none, so its handshake and all its messages are writes.
 * @param {Session} session @param {Dice} dice @param {AbortSignal} signal
 * @param {(who: string, ms: number) => void} hangUp
 */
async function talk(session, dice, signal, hangUp) {
  const ruled = dice.chance(0.7);
  const path = ruled ? '/live' : `/raw/${mark(session, 'handshake', dice)}`;
  /** @type {object[]} */
  const script = ruled ? [{ type: 'connection_init' }] : [];
  const count = dice.between(1, 5);
  for (let n = 1; n <= count; n++) {
    const reads = ruled && dice.chance(0.4);
    const query = reads ? '{ stock }' : `mutation { save(note: "${mark(session, 'message', dice)}") }`;
    const id = n === count && dice.chance(0.25) ? 'drop' : String(n);
    script.push({ type: 'subscribe', id, payload: { query } });
  }
  if (dice.chance(0.2)) hangUp('socket client', dice.between(0, 100));
  // The gate can't make up an answer to a staged message of no known protocol.
  else if (session.mode === 'stage') hangUp('socket client', dice.between(1000, 6000));
  const peer = await session.client.socket(session.origins.h1, path, signal).catch(() => undefined);
  if (!peer) return;
  const next = () => (script.length ? peer.send(JSON.stringify(script.shift())) : peer.close());
  signal.addEventListener('abort', () => peer.terminate());
  next();
  await new Promise((resolve) => peer.on('message', next).on('close', resolve));
}
