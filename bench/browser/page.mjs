// How long a page of many resources takes to load, with no gate and with one.
import { setTimeout as sleep } from 'node:timers/promises';
import { RESOURCES } from './origin.mjs';
import { ratioOfPairs } from './stats.mjs';

/** @import { DevTools, Tab } from './devtools.mjs' */
/** @import { Origin } from './origin.mjs' */
/** @typedef {Awaited<ReturnType<typeof measurePage>>[number]} PageResult */

const WARM_UPS = 2;
const PATIENCE_MS = 60_000;
/** Lets one browser finish painting before the other starts. */
const REST_MS = 100;

/** What the watcher asks of each page. */
const LISTEN = { maxPostDataSize: 1, maxTotalBufferSize: 1, maxResourceBufferSize: 1 };

/**
 * `listening` has no gate either, but reports its requests over DevTools, as a watched browser does.
 * @param {Origin} origin
 * @param {{ bare: DevTools, listening: DevTools, gated: DevTools, light: DevTools }} browsers
 * @param {number} pairs
 */
export async function measurePage(origin, { bare, listening, gated, light }, pairs) {
  const tabs = [await bare.open(), await listening.open(), await gated.open(), await light.open()];
  await tabs[1].send('Network.enable', LISTEN);
  const results = [];
  let serial = 0;
  for (const connection of ['open', 'new']) {
    /** @type {number[][]} */
    const times = tabs.map(() => []);
    for (let pair = -WARM_UPS; pair < pairs; pair++) {
      for (const turn of tabs.keys()) {
        const side = (turn + pair + WARM_UPS) % tabs.length;
        serial += 1;
        // A host never seen before has no connection in the browser's pool, nor in the gate's.
        const host = connection === 'new' ? `host${serial}` : 'site';
        const ms = await load(origin, tabs[side], `${origin.url(host)}/page?${serial}`);
        if (pair >= 0) times[side].push(ms);
        await sleep(REST_MS);
      }
    }
    const [direct_ms, listening_ms, writegate_ms, light_ms] = times;
    results.push({
      connection,
      direct_ms,
      listening_ms,
      writegate_ms,
      light_ms,
      light: ratioOfPairs(light_ms, direct_ms),
      ...ratioOfPairs(writegate_ms, direct_ms),
      over_listening: ratioOfPairs(writegate_ms, listening_ms),
    });
  }
  for (const tab of tabs) await tab.close();
  return results;
}

/** @param {Origin} origin @param {Tab} tab @param {string} url */
async function load(origin, tab, url) {
  const before = origin.seen.reads;
  const loading = tab.go(url).then(() => tab.run(timing));
  const loaded = await Promise.race([loading, sleep(PATIENCE_MS, null, { ref: false })]);
  if (!loaded) throw new Error(`${url} did not load in ${PATIENCE_MS / 1000} s`);
  const { name, ms, whole } = loaded;
  const served = origin.seen.reads - before;
  if (name !== url || whole !== RESOURCES || served !== RESOURCES + 1) {
    throw new Error(`${url} did not load whole: ${name} has ${whole} resources over h2, of ${served} reads`);
  }
  return ms;
}

/** Runs in the page. */
async function timing() {
  if (document.readyState !== 'complete') await new Promise((done) => addEventListener('load', done));
  await new Promise((done) => setTimeout(done));
  const [page] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType('navigation'));
  const all = /** @type {PerformanceResourceTiming[]} */ (performance.getEntriesByType('resource'));
  const whole = all.filter((one) => one.responseStatus === 200 && one.nextHopProtocol === 'h2').length;
  return { name: page.name, ms: page.loadEventStart, whole };
}
