// One `writegate serve` with a home of its own, and its control API.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { markIn } from './log.mjs';

/** @import { IncomingMessage } from 'node:http' */
/** @import { Readable } from 'node:stream' */
/** @typedef {Awaited<ReturnType<typeof startGate>>} Gate */
/** @typedef {{ id: string, session: string, channel: string, state: string, reason: string, mark?: string }} Event */

/** Far beyond any wait that load explains. */
export const PATIENCE_MS = 120_000;

/** @param {string} writegate @param {string} ca the origins' root @param {string} dir @param {string} stderr */
export async function startGate(writegate, ca, dir, stderr) {
  const home = join(dir, 'home');
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('WRITEGATE_'));
  const env = { ...Object.fromEntries(inherited), WRITEGATE_HOME: home, WRITEGATE_UPSTREAM_CA: ca };
  /** @param {string[]} args */
  const run = async (...args) => (await promisify(execFile)(writegate, args, { env })).stdout;
  const version = (await run('--version')).trim();
  const errors = openSync(stderr, 'w');
  const child = spawn(writegate, ['serve', '--json'], { env, stdio: ['ignore', 'pipe', errors] });
  closeSync(errors);
  process.on('exit', () => child.kill('SIGKILL'));
  const ended = once(child, 'exit').then(([code, signal]) => String(signal ?? code));
  const stdout = createInterface(/** @type {Readable} */ (child.stdout));
  const first = await Promise.race([once(stdout, 'line'), ended]);
  if (typeof first === 'string') throw new Error(`the gate did not start: ${readFileSync(stderr, 'utf8')}`);
  const { url } = JSON.parse(first[0]);
  const key = readFileSync(join(home, 'keys/approver.key'), 'utf8').trim();

  /** @param {string} method @param {string} path @param {object} [body] @returns {Promise<IncomingMessage>} */
  function send(method, path, body) {
    const headers = { authorization: `Bearer wg_approver_${key}` };
    return new Promise((resolve, reject) => {
      const call = request(
        `${url}/v1/${path}`,
        { method, headers, agent: false, timeout: PATIENCE_MS },
        resolve,
      );
      call.on('timeout', () => call.destroy(new Error(`${method} /v1/${path} got no answer`)));
      call.on('error', reject).end(body && JSON.stringify(body));
    });
  }

  return {
    version,
    /** Its exit code or signal. */
    ended,
    /** @param {string} method @param {string} path @param {object} [body] */
    async api(method, path, body) {
      const response = await send(method, path, body);
      const answer = JSON.parse(await text(response));
      if (response.statusCode === 200) return answer;
      throw Object.assign(new Error(`${method} /v1/${path}: ${answer.message}`), { code: answer.code });
    },
    /** @param {boolean} follow @returns {AsyncGenerator<Event>} */
    async *events(follow) {
      for await (const line of createInterface(await send('GET', `events?after=0&follow=${follow}`))) {
        if (!line) continue;
        const { id, session, channel, state, reason, url, body } = JSON.parse(line);
        yield {
          id,
          session,
          channel,
          state,
          reason,
          mark: markIn(channel === 'message' ? (body.text ?? '') : url),
        };
      }
    },
    sample: () => sample(`/proc/${child.pid}`),
    async stop() {
      child.kill('SIGTERM');
      const timer = setTimeout(() => child.kill('SIGKILL'), PATIENCE_MS);
      return ended.finally(() => clearTimeout(timer));
    },
    /** @returns {Promise<{ ok: boolean, receipts?: number, cause?: string }>} */
    async verifyReceipts() {
      const [receipts, keys] = [join(dir, 'receipts.jsonl'), join(dir, 'keys.pem')];
      const file = openSync(receipts, 'w');
      await once(
        spawn(writegate, ['receipts', 'export'], { env, stdio: ['ignore', file, 'inherit'] }),
        'exit',
      );
      closeSync(file);
      writeFileSync(keys, await run('receipts', 'key'));
      const verdict = run('receipts', 'verify', receipts, '--key', keys, '--json');
      return verdict.then(JSON.parse, (error) => ({ ok: false, cause: error.stdout || error.message }));
    },
  };
}

/** Swapped pages count, so that a machine short of memory hides no growth. @param {string} proc */
function sample(proc) {
  const status = readFileSync(`${proc}/status`, 'utf8');
  const kib = (/** @type {string} */ name) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]);
  const [user, system] = readFileSync(`${proc}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
  return {
    rss_mib: (kib('VmRSS') + kib('VmSwap')) / 1024,
    descriptors: readdirSync(`${proc}/fd`).length,
    cpu_s: (Number(user) + Number(system)) / 100,
  };
}
