// The gate's API, and the key to it. The key stays in this module's memory.

const SPARE = 'ticket';
const tabs = new BroadcastChannel('writegate');
let key = '';

export class Problem extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {object} [body] makes it a POST @returns {Promise<Response>} */
async function send(path, body, token = key) {
  const post = body && { method: 'POST', body: JSON.stringify(body) };
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(`/v1/${path}`, { ...post, headers, cache: 'no-store' });
  if (!response.ok) throw new Problem(response.status, (await response.json()).message);
  return response;
}

/** @param {string} path @param {object} [body] @returns {Promise<any>} */
export const call = async (path, body, token = key) => (await send(path, body, token)).json();

/** The values of a stream of lines, in batches. @param {string} path @returns {AsyncGenerator<any[]>} */
export async function* lines(path) {
  const reader = (await send(path)).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    const whole = (rest + value).split('\n');
    rest = whole.pop() ?? '';
    yield whole.filter(Boolean).map((line) => JSON.parse(line));
  }
}

/** Gets a key: by the link's ticket, by the one that a reload left, or from another tab. @param {string?} ticket */
export async function unlock(ticket) {
  const spare = sessionStorage.getItem(SPARE);
  sessionStorage.removeItem(SPARE);
  let cause = '';
  for (const token of [ticket, spare]) {
    try {
      if (token && !key) key = (await call('console/keys', {}, token)).token;
    } catch (error) {
      if (ticket) cause = error instanceof Error ? error.message : '';
    }
  }
  key ||= await fromAnotherTab();
  if (!key) throw new Problem(401, cause);
  tabs.onmessage = ({ data }) => data === null && tabs.postMessage(key);
  await keepSpare();
}

/** @returns {Promise<string>} */
function fromAnotherTab() {
  return new Promise((resolve) => {
    tabs.onmessage = ({ data }) => data && resolve(data);
    tabs.postMessage(null);
    setTimeout(() => resolve(''), 1500);
  });
}

/** A reload outlives the key by a fresh ticket, which is stored only while no page is there. */
async function keepSpare() {
  let spare = '';
  const renew = async () => {
    spare = (await call('console/tickets', {}).catch(() => ({ token: '' }))).token;
  };
  addEventListener('pagehide', () => sessionStorage.setItem(SPARE, spare));
  setInterval(renew, 120_000);
  await renew();
}
