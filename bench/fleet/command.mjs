// The command line and the result files that both rigs share.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { count } from '../browser/count.mjs';

/**
 * Runs `rig` in a folder of its own, which is kept if it fails.
 * @template {string} K
 * @param {string} name @param {Record<K, number>} defaults
 * @param {(writegate: string, dir: string, options: Record<K, number>) => Promise<{ ok: boolean, markdown: string }>} rig
 */
export async function main(name, defaults, rig) {
  // Exiting ends the gates and the database too.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  try {
    const numbers = Object.entries(defaults);
    const names = ['writegate', 'out', ...Object.keys(defaults)];
    const types = Object.fromEntries(names.map((it) => [it, { type: /** @type {const} */ ('string') }]));
    const given = /** @type {Record<string, string>} */ (parseArgs({ options: types }).values);
    if (!given.writegate || !given.out) {
      const optional = numbers.map(([it, usual]) => `[--${it} ${usual}]`).join(' ');
      throw new Error(`usage: node ${name}.mjs --writegate FILE --out DIR ${optional}`);
    }
    const options = numbers.map(([it, usual]) => [it, count(it, given[it] ?? String(usual))]);
    mkdirSync(given.out, { recursive: true });
    const dir = mkdtempSync(resolve(given.out, `fleet-${name}-`));
    const { markdown, ...results } = await rig(resolve(given.writegate), dir, Object.fromEntries(options));
    writeFileSync(join(given.out, `fleet-${name}.json`), `${JSON.stringify(results, null, 2)}\n`);
    writeFileSync(join(given.out, `fleet-${name}.md`), markdown);
    console.log(markdown);
    if (!results.ok) throw new Error(`it failed; the homes and logs are in ${dir}`);
    rmSync(dir, { recursive: true });
  } catch (error) {
    console.error(`error: ${/** @type {Error} */ (error).message}`);
    process.exitCode = 1;
  }
  process.exit();
}
