// What the clients, the approver and the origins did. Nothing here is taken from the gate's ledger.

/**
 * @typedef {'rehearse' | 'record' | 'ask' | 'stage'} Mode
 * @typedef {'approve' | 'deny' | 'ignore'} Answer
 * @typedef {{ kind: string, mode: Mode, session: string, answer: Answer }} Made
 */

export class Log {
  /** @type {Map<string, Made>} */
  made = new Map();
  /** How often each mark reached an origin. @type {Map<string, number>} */
  arrived = new Map();
  /** The marks that the approver set out to approve. @type {Set<string>} */
  approved = new Set();
  /** @type {Record<string, number>} */
  counts = {};
  /** What a client or the approver saw go wrong. @type {string[]} */
  wrong = [];

  /** @param {string} what */
  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Gives a write its mark. @param {Made} write */
  mark(write) {
    const mark = `mark-${this.made.size}-x`;
    this.made.set(mark, write);
    return mark;
  }

  /** @param {string} text a URL or a message, as an origin got it */
  arrive(text) {
    const mark = markIn(text);
    if (mark) this.arrived.set(mark, (this.arrived.get(mark) ?? 0) + 1);
  }
}

/** @param {string} text */
export const markIn = (text) => /mark-\d+-x/.exec(text)?.[0];
