// How long `writegate run` takes to start its first operation, beside launching Chromium alone.
import { startBare, startGated } from './browsers.mjs';
import { ratioOfPairs } from './stats.mjs';

/** @import { Origin } from './origin.mjs' */
/** @typedef {Awaited<ReturnType<typeof measureStart>>} StartResult */

/** Until its first page has run a script. @param {string[]} command @param {Origin} origin @param {string} dir */
async function alone(command, origin, dir) {
  const start = performance.now();
  const { devtools, stop } = startBare(command, origin, dir);
  /** @type {{ targetId: string }[]} */
  let targetInfos = [];
  while (!targetInfos.length)
    ({ targetInfos } = await devtools.send('Target.getTargets', { filter: [{ type: 'page' }] }));
  const { sessionId } = await devtools.send('Target.attachToTarget', {
    targetId: targetInfos[0].targetId,
    flatten: true,
  });
  await devtools.send('Runtime.evaluate', { expression: '0' }, sessionId);
  const ms = performance.now() - start;
  await stop();
  return ms;
}

/** @param {string} writegate @param {string[]} command @param {Origin} origin @param {string} dir @param {number} pairs */
export async function measureStart(writegate, command, origin, dir, pairs) {
  /** @type {number[][]} */
  const [direct_ms, writegate_ms] = [[], []];
  for (let turn = 0; turn < 2 * pairs; turn++) {
    // Each goes first in every other pair.
    if ((turn + 1) % 4 < 2) direct_ms.push(await alone(command, origin, dir));
    else {
      const gated = await startGated(writegate, origin, dir);
      writegate_ms.push(gated.start_ms);
      await gated.stop();
    }
  }
  return { direct_ms, writegate_ms, ...ratioOfPairs(writegate_ms, direct_ms) };
}
