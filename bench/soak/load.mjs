// The sessions, which come and go, and their approver.
import { setTimeout as sleep } from 'node:timers/promises';
import { act } from './actions.mjs';
import { Client } from './client.mjs';
import { dice } from './dice.mjs';
import { HOST, KEY } from './origin.mjs';

/** @import { Gate } from './gate.mjs' */
/** @import { Log, Mode } from './log.mjs' */
/** @import { Origins } from './origin.mjs' */
/** @typedef {{ minutes: number, sessions: number, rate: number, seed: number }} Options */

/** @type {Mode[]} */
export const MODES = ['rehearse', 'record', 'ask', 'stage'];
const IN_FLIGHT = 4;
const ASK_TIMEOUT_S = 4;
const POLICY = `allowed_hosts = ["${HOST}"]
[[sockets]]
host = "${HOST}"
path = "/live"
protocol = "graphql-ws"
`;
const CREDENTIAL = `[[credentials]]
env = "SOAK_KEY"
host = "${HOST}"
header = "authorization"
`;

/**
 * Keeps one of the sessions open until `end`: each that closes has a successor.
 * @param {{ gate: Gate, origins: Origins, log: Log, options: Options, end: number }} soak @param {number} seat
 */
export async function occupy({ gate, origins, log, options, end }, seat) {
  const mode = MODES[seat % MODES.length];
  const pause = (1000 * options.sessions) / options.rate;
  const hasKey = seat % 3 === 0;
  const open = {
    mode: mode === 'stage' ? 'ask' : mode,
    stage: mode === 'stage',
    credentials: hasKey ? { values: { SOAK_KEY: KEY } } : {},
    no_browser: true,
    ask_timeout: ASK_TIMEOUT_S,
    policy: { name: 'soak.toml', text: POLICY + (hasKey ? CREDENTIAL : '') },
  };
  /** @type {Promise<unknown>} */
  let closing = Promise.resolve();
  for (let turn = 0; performance.now() < end; turn++) {
    const name = `${options.seed}/${seat}/${turn}`;
    const pace = dice(name);
    const opened = await gate.api('POST', 'sessions', open);
    log.count(turn ? 'session opened anew' : 'session opened');
    const session = { id: opened.id, mode, client: new Client(opened), origins, log };
    const until = Math.min(end, performance.now() + pace.between(10_000, 110_000));
    /** @type {Set<Promise<unknown>>} */
    const busy = new Set();
    for (let n = 0; ; n++) {
      await sleep(Math.max(0, Math.min(pace.between(0, 2 * pause), until - performance.now())));
      if (performance.now() >= until) break;
      // A slow machine gets less load, not a queue.
      if (busy.size >= IN_FLIGHT) await Promise.race(busy);
      /** @type {Promise<unknown>} */
      const action = act(session, dice(`${name}/action ${n}`)).finally(() => busy.delete(action));
      busy.add(action);
      log.count('action');
    }
    await closing;
    session.client.retire();
    if (busy.size) log.count('session closed while busy');
    closing = gate
      .api('POST', `sessions/${session.id}/close`, {})
      .then(({ outcome }) => outcome === 'write_gate_lost' && log.wrong.push(`${session.id} lost its gate`))
      .catch((error) => log.wrong.push(error.message))
      .then(() => Promise.all(busy))
      .finally(() => session.client.hangUp());
  }
  await closing;
}

/** Answers each hold as its client's dice said, and resolves each unknown write. @param {Gate} gate @param {Log} log */
export async function approve(gate, log) {
  for await (const { id, state, mark = '' } of gate.events(true)) {
    /** @param {string} verb @param {object} [body] */
    const decide = (verb, body) =>
      gate.api('POST', `writes/${id}/${verb}`, body).then(
        () => log.count(`approver: ${verb}`),
        // The hold may have ended first.
        (error) => error.code === 'wrong_state' || log.wrong.push(error.message),
      );
    if (state === 'unknown') await decide('resolve', { applied: log.arrived.has(mark) });
    const answer = ['held', 'staged'].includes(state) && log.made.get(mark)?.answer;
    if (answer === 'approve') log.approved.add(mark);
    if (answer === 'ignore') log.count('approver: ignore');
    else if (answer) await decide(answer);
  }
}
