// Judges a run. A check lists its breaches, and holds if there are none.
import { median } from '../browser/stats.mjs';
import { MODES } from './load.mjs';
import { FAULTS } from './origin.mjs';

/** @import { Event } from './gate.mjs' */
/** @import { Log } from './log.mjs' */
/** @typedef {Record<string, string[]>} Checks */
/** @typedef {{ at_s: number, rss_mib: number, descriptors: number, cpu_s: number }} Sample */

const LEFT = ['sent', 'unknown', 'resolved'];
const OPEN = ['held', 'staged', 'approved', 'sending', 'unknown'];
const GROWTH = 1.1;
const SLACK = { rss_mib: 2, descriptors: 10 };
/** In a shorter run, the second quarter is still warming up. */
export const FLAT_FROM_MINUTES = 8;

/** @param {Log} log @param {Event[]} events the whole ledger, in order @returns {Checks} */
export function judgeWrites(log, events) {
  const writes = [...new Map(events.map((event) => [event.id, event])).values()];
  const byMark = new Map(writes.map((write) => [write.mark, write]));
  const refused = new Set(
    events.filter((e) => ['denied', 'expired', 'not_sent'].includes(e.state)).map((e) => e.mark),
  );
  /** @param {string | undefined} mark */
  function tell(mark = '') {
    const [made, write] = [log.made.get(mark), byMark.get(mark)];
    const recorded = write ? `${write.state} (${write.reason})` : 'not in the ledger';
    return `${mark}, a ${made?.kind} in ${made?.mode}: ${recorded}`;
  }
  const arrivals = (/** @type {(mark: string) => boolean} */ bad) =>
    [...log.arrived.keys()].filter(bad).map(tell);
  const records = (/** @type {(write: Event) => boolean} */ bad) =>
    writes.filter(bad).map(({ mark }) => tell(mark));
  const mode = (/** @type {string} */ mark) => log.made.get(mark)?.mode;
  return {
    'no write of a rehearsal arrived': arrivals((mark) => mode(mark) === 'rehearse'),
    'none arrived in ask or stage without an approval': arrivals(
      (mark) => ['ask', 'stage'].includes(mode(mark) ?? '') && !log.approved.has(mark),
    ),
    'none that was denied, expired or not_sent arrived': arrivals((mark) => refused.has(mark)),
    'none arrived twice': arrivals((mark) => log.arrived.get(mark) !== 1),
    'each that arrived is sent, unknown or resolved': arrivals(
      (mark) => !LEFT.includes(byMark.get(mark)?.state ?? ''),
    ),
    // A message is sent once it is written, so a socket that drops can lose it.
    'each request that is sent arrived': records(
      ({ channel, state, mark = '' }) => channel === 'http' && state === 'sent' && !log.arrived.has(mark),
    ),
    'each record is the only one of a write that its session made': records(
      (write) =>
        byMark.get(write.mark) !== write || log.made.get(write.mark ?? '')?.session !== write.session,
    ),
    'no write was left open': records(
      ({ state, reason }) => OPEN.includes(state) && reason !== 'approved_for_retry',
    ),
  };
}

/** What happened and how often, with a 0 for what should have. @param {Log} log @param {Event[]} events */
export function tally(log, events) {
  const kinds = ['write', 'upload', 'handshake', 'message'];
  const expected = [
    ...['h1', 'h2'].flatMap((protocol) => [
      ...['read', 'write', 'upload'].map((kind) => `${protocol} client: ${kind} answered`),
      ...['read', 'write', 'upload'].map((kind) => `${protocol} origin: ${kind}`),
      ...Object.keys(FAULTS).map((fault) => `${protocol} origin fault: ${fault}`),
      `${protocol} client hung up`,
    ]),
    ...[
      'h1 origin: message',
      'h1 origin fault: dropped socket',
      'socket client hung up',
      'uploader hung up',
      'origin: got a key',
    ],
    ...['approve', 'deny', 'ignore', 'resolve'].map((verb) => `approver: ${verb}`),
    ...['session opened anew', 'session closed while busy'],
    ...['blocked', 'staged', 'sent', 'denied', 'expired', 'abandoned', 'unknown', 'resolved'].map(
      (state) => `ledger: ${state}`,
    ),
    ...MODES.flatMap((mode) =>
      kinds.map((kind) => `${mode}: ${kind} ${mode === 'rehearse' ? 'blocked' : 'arrived'}`),
    ),
  ];
  const counts = { ...Object.fromEntries(expected.map((what) => [what, 0])), ...log.counts };
  /** @param {string} what */
  function add(what) {
    counts[what] = (counts[what] ?? 0) + 1;
  }
  for (const { state, mark = '' } of events) {
    add(`ledger: ${state}`);
    const made = log.made.get(mark);
    if (made && state === 'blocked') add(`${made.mode}: ${made.kind} blocked`);
  }
  for (const [mark, { mode, kind }] of log.made) if (log.arrived.has(mark)) add(`${mode}: ${kind} arrived`);
  return Object.fromEntries(Object.entries(counts).sort(([a], [b]) => a.localeCompare(b)));
}

/** @param {Sample[]} samples @param {number} minutes @param {keyof typeof SLACK} figure */
export function trend(samples, minutes, figure) {
  const quarters = [0, 1, 2, 3].map((quarter) =>
    median(samples.filter(({ at_s }) => Math.floor(at_s / (15 * minutes)) === quarter).map((s) => s[figure])),
  );
  const limit = quarters[1] * GROWTH + SLACK[figure];
  const peak = samples.reduce((most, sample) => Math.max(most, sample[figure]), 0);
  return { quarters, limit, peak, flat: quarters[3] <= limit };
}
