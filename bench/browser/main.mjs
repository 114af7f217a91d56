// Measures what the gate costs a real browser. README.md has the method.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { startBare, startGated } from './browsers.mjs';
import { count } from './count.mjs';
import { startOrigin } from './origin.mjs';
import { measurePage } from './page.mjs';
import { markdown } from './report.mjs';
import { measureStart } from './startup.mjs';
import { checkReport, measureUploads } from './upload.mjs';

const USAGE = `usage: node main.mjs --writegate FILE --out DIR [OPTION]...
  --pairs N      page loads and start-ups on each side, for each row (15)
  --sizes MB,MB  sizes of the uploads (30,200)
  --repeats N    uploads on each side, for each row (3)
  --timeout S    seconds after which an upload did not complete (60)`;

async function main() {
  const { values } = parseArgs({
    options: {
      writegate: { type: 'string' },
      out: { type: 'string' },
      pairs: { type: 'string', default: '15' },
      sizes: { type: 'string', default: '30,200' },
      repeats: { type: 'string', default: '3' },
      timeout: { type: 'string', default: '60' },
      help: { type: 'boolean' },
    },
  });
  if (values.help) return console.log(USAGE);
  if (!values.writegate || !values.out) throw new Error(USAGE);
  const options = {
    pairs: count('pairs', values.pairs),
    sizes: values.sizes.split(',').map((size) => count('sizes', size)),
    repeats: count('repeats', values.repeats),
    timeout: count('timeout', values.timeout),
  };
  mkdirSync(values.out, { recursive: true });
  const dir = mkdtempSync(join(tmpdir(), 'writegate-bench-'));
  try {
    const results = await measure(resolve(values.writegate), options, dir);
    writeFileSync(join(values.out, 'browser.json'), `${JSON.stringify(results, null, 2)}\n`);
    writeFileSync(join(values.out, 'browser.md'), markdown(results));
    console.log(markdown(results));
  } finally {
    rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
  }
}

/**
 * @param {string} writegate
 * @param {{ pairs: number, sizes: number[], repeats: number, timeout: number }} options
 * @param {string} dir
 */
async function measure(writegate, options, dir) {
  const host = { cpu: cpus()[0].model, cores: cpus().length, load_average: loadavg()[0] };
  const origin = await startOrigin(dir);
  const gated = await startGated(writegate, origin, dir);
  const twin = () => startBare(gated.command, origin, dir);
  try {
    console.error('loading pages');
    const [bare, listening] = [twin(), twin()];
    const light = await startGated(writegate, origin, join(dir, 'light'), ['--watch', 'light']);
    const browsers = {
      bare: bare.devtools,
      listening: listening.devtools,
      gated: gated.devtools,
      light: light.devtools,
    };
    const page = await measurePage(origin, browsers, options.pairs)
      .finally(bare.stop)
      .finally(listening.stop)
      .finally(light.stop);
    console.error('blocking uploads');
    const uploads = await measureUploads(origin, twin, gated.devtools, options);
    await gated.stop();
    checkReport(uploads, gated.report());
    console.error('starting browsers');
    const start = await measureStart(writegate, gated.command, origin, dir, options.pairs);
    return {
      machine: { browser: gated.version, ...host },
      flags: gated.command.slice(1),
      options,
      page,
      uploads,
      start,
    };
  } finally {
    await gated.stop();
  }
}

await main().catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
process.exit();
