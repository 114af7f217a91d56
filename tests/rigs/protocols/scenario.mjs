// `node scenario.mjs URL [CLIENT...]`: uses those clients of page.mjs, or all, each in a page of its own.
import { scenario } from '../lib/scenario.mjs';

await scenario(async (page) => {
  await page.goto('/');
  const outcomes = {};
  const chosen = process.argv.slice(3);
  for (const name of chosen.length ? chosen : await page.evaluate('clients')) {
    await page.evaluate(`void visit('${name}').catch(String).then((it) => { globalThis.outcome = it })`);
    outcomes[name] = await (await page.waitForFunction('globalThis.outcome')).jsonValue();
    await page.reload();
  }
  return outcomes;
});
