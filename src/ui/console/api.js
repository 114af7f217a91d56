// The gate's API, the key to it, and its clock.

/** A named approver's browser keeps the key. On loopback another program may have the port tomorrow, so it does not. */
export const isRemote = location.protocol === 'https:';
const store = isRemote ? localStorage : sessionStorage;
const STORED = 'writegate-key';
const RENEW_MS = 600_000;
const tabs = new BroadcastChannel('writegate');
let key = '';
let clockAhead = 0;

export class Problem extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const isRefusal = (error) => error instanceof Problem && error.status === 401;

/**
 * @param {string} path
 * @param {object} [body] makes it a POST
 * @param {{token?: string, patience?: number}} [options] `patience` is in milliseconds
 * @returns {Promise<any>}
 */
export async function call(path, body, { token = key, patience = 120_000 } = {}) {
  const post = body && { method: 'POST', body: JSON.stringify(body) };
  const [headers, signal] = [{ authorization: `Bearer ${token}` }, AbortSignal.timeout(patience)];
  const silence = () => {
    const advice = body ? ' Once it is back, look whether it took this.' : '';
    throw new Problem(0, `The gate does not answer.${advice}`);
  };
  const response = await fetch(`v1/${path}`, { ...post, headers, signal, cache: 'no-store' }).catch(silence);
  const answer = await response.json().catch(silence);
  if (!response.ok) throw new Problem(response.status, answer.message);
  return answer;
}

/** @param {string} now the gate's */
export function setClock(now) {
  clockAhead = Date.parse(now) - Date.now();
}

/** @param {string?} [time] */
export const secondsUntil = (time) => Math.ceil((Date.parse(time ?? '') - Date.now() - clockAhead) / 1000);

/** Trades a ticket, a named approver's token or a key for a new key. @param {string} token */
export async function trade(token) {
  key = (await call('console/keys', {}, { token, patience: 5000 })).token;
  if (isRemote) store.setItem(STORED, key);
}

/** Gets a key: by the link's ticket, from the last page in this tab, or from another tab. @param {string?} ticket */
export async function unlock(ticket) {
  const kept = store.getItem(STORED);
  if (!isRemote) store.removeItem(STORED);
  let cause = '';
  /** @param {string?} token */
  const attempt = async (token) => {
    if (!token || key) return;
    await trade(token).catch((error) => {
      // A gate that is down has not refused the key.
      if (!isRefusal(error) && token !== ticket) key = token;
      else if (token === ticket) cause = error.message;
    });
  };
  await attempt(ticket);
  await attempt(kept);
  if (!key) await fromOtherTabs(attempt);
  if (!key) throw new Problem(401, cause);
}

/** Tries each key that is offered, since one tab's may be dead. @param {(token: string) => Promise<void>} attempt */
function fromOtherTabs(attempt) {
  return new Promise((resolve) => {
    let attempts = Promise.resolve();
    const listening = new AbortController();
    const finish = () => resolve(listening.abort());
    const take = (/** @type {MessageEvent} */ { data }) => {
      if (typeof data !== 'string') return;
      attempts = attempts.then(() => attempt(data)).then(() => (key ? finish() : undefined));
    };
    tabs.addEventListener('message', take, { signal: listening.signal });
    tabs.postMessage(null);
    setTimeout(() => attempts.then(finish), 1500);
  });
}

export function forgetKey() {
  if (store.getItem(STORED) === key) store.removeItem(STORED);
  key = '';
}

/** Of every tab. */
export function signOut() {
  tabs.postMessage(false);
  store.removeItem(STORED);
  key = '';
  location.reload();
}

tabs.addEventListener('message', ({ data }) => {
  if (data === null && key) tabs.postMessage(key);
  if (data === false) forgetKey();
});
// For a reload. It is stored only while no page is there.
addEventListener('pagehide', () => key && !isRemote && store.setItem(STORED, key));
setInterval(() => key && trade(key).catch(() => {}), RENEW_MS);
