// Calls both server actions of the app that app.mjs serves.
import { scenario } from '../lib/scenario.mjs';

await scenario(async (page) => {
  await page.goto('/');
  await page.waitForFunction('globalThis.actions');
  const call = (name) => page.evaluate(`actions.${name}().catch(({ message }) => ({ error: message }))`);
  return { read: await call('list'), write: await call('remove'), again: await call('list') };
});
