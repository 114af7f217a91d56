// Playwright Test's `test` and `expect`, with each test in a scope of its own behind the gate.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { test as base, expect as baseExpect, type TestInfo } from '@playwright/test';
import type { Schemas, Write } from './index';
import { Worker } from './worker';
import { asText, gotNotSentPage, isWork, matches, type WritePattern } from './writes';

export * from '@playwright/test';
export type { Write, WritePattern };

/** The writes of one test. */
export class TestGate {
  /** The ids of the writes that the test has looked at. */
  readonly #seen = new Set<string>();
  readonly #worker: Worker;
  readonly #scope: Schemas['ScopeBegun'];
  /** For a client of the test's own: what goes through this proxy belongs to the test. */
  readonly proxy: string;

  constructor(worker: Worker, scope: Schemas['ScopeBegun']) {
    this.#worker = worker;
    this.#scope = scope;
    this.proxy = scope.proxy;
  }

  /** This test's writes of the work, in order, once those on their way have arrived. */
  async writes(): Promise<Write[]> {
    return this.#see(await this.#collect(true));
  }

  /** The writes as text that is the same on each run, for `toMatchSnapshot`. */
  async snapshot(options: { ignore?: string[] } = {}): Promise<string> {
    return asText(await this.writes(), options.ignore);
  }

  /** Waits up to `timeout` milliseconds for a blocked write that fits. Also gives all the writes. */
  async findBlocked(pattern: WritePattern, timeout: number): Promise<{ found: Write[]; all: Write[] }> {
    for (const deadline = Date.now() + timeout; ; ) {
      const all = await this.#collect(true);
      const found = this.#see(all.filter((write) => write.state === 'blocked' && matches(write, pattern)));
      if (found.length > 0 || Date.now() >= deadline) return { found, all };
    }
  }

  /** Called by the fixture, once the test's browser context has closed. */
  async finish(info: TestInfo): Promise<void> {
    await this.#worker.beginScope();
    const writes = await this.#collect(false);
    if (writes.length === 0) return;
    await info.attach('writes', { body: asText(writes), contentType: 'text/plain' });
    await info.attach('writes.json', { body: JSON.stringify(writes), contentType: 'application/json' });
    const missed = writes.filter((write) => gotNotSentPage(write) && !this.#seen.has(write.id));
    if (missed.length > 0 && info.status === 'passed') {
      const remedy = 'Expect it with `await expect(gate).toHaveBlocked(…)`, or let it pass by a rule';
      throw new Error(`The test went on from writegate's "Not sent" page. ${remedy}:\n${asText(missed)}`);
    }
  }

  async #collect(settle: boolean): Promise<Write[]> {
    const { id: scope, seq: after } = this.#scope;
    const { writes, session } = await this.#worker.session.collect({ scope, after, settle });
    if (session.state !== 'open') throw new Error(`The gate's session has ended (${session.state}).`);
    return writes.filter(isWork);
  }

  #see(writes: Write[]): Write[] {
    for (const write of writes) this.#seen.add(write.id);
    return writes;
  }
}

export interface GateOptions {
  /** Give each blocked write a made-up success, so that the test gets to the writes behind it. */
  simulate: boolean;
}

export const test = base.extend<GateOptions & { gate: TestGate }, { _writegate: Worker }>({
  simulate: [false, { option: true }],
  _writegate: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use, { parallelIndex, workerIndex, project }) => {
      mkdirSync(project.outputDir, { recursive: true });
      const report = join(project.outputDir, `write-gate-${workerIndex}.json`);
      // A worker that replaces a failed one takes over its port.
      const worker = await Worker.start(`playwright-${process.ppid}-${parallelIndex}`, report);
      await use(worker);
      await worker.stop();
    },
    { scope: 'worker', auto: true, timeout: 60_000 },
  ],
  // Every browser and request comes from this fixture, so none can start before the gate.
  playwright: [({ playwright, _writegate }, use) => use(playwright), { scope: 'worker' }],
  gate: [
    async ({ _writegate: worker, simulate }, use, info) => {
      const gate = new TestGate(worker, await worker.beginScope(info.titlePath.join(' › '), simulate));
      await use(gate);
      await gate.finish(info);
    },
    { auto: true },
  ],
});

export const expect = baseExpect.extend({
  /** Waits for a blocked write of this test that fits. */
  async toHaveBlocked(gate: TestGate, pattern: WritePattern = {}, options: { timeout?: number } = {}) {
    const { found, all } = await gate.findBlocked(
      pattern,
      this.isNot ? 0 : (options.timeout ?? this.timeout),
    );
    const expected = `Expected ${this.isNot ? 'no' : 'a'} blocked write like ${inspect(pattern)}`;
    return { pass: found.length > 0, message: () => `${expected}. The test's writes:\n${asText(all)}` };
  },

  async toHaveNoWrites(gate: TestGate) {
    const all = await gate.writes();
    const expected = `Expected ${this.isNot ? 'a write' : 'no writes'}`;
    return { pass: all.length === 0, message: () => `${expected}. The test's writes:\n${asText(all)}` };
  },
});
