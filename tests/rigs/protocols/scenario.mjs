// Uses each client of page.mjs in a page of its own.
import { scenario } from '../lib/scenario.mjs';

await scenario(async (page) => {
  await page.goto('/');
  const outcomes = {};
  for (const name of await page.evaluate('clients')) {
    await page.evaluate(`void visit('${name}').catch(String).then((it) => { globalThis.outcome = it })`);
    outcomes[name] = await (await page.waitForFunction('globalThis.outcome')).jsonValue();
    await page.reload();
  }
  return outcomes;
});
