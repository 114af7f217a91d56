// `node draft.mjs URL PATH`: opens the page at PATH, which holds an id in its title, and saves that draft.
import { scenario } from '../lib/scenario.mjs';

await scenario(async (page) => {
  await page.goto(process.argv[3]);
  return page.evaluate(async () => {
    const body = JSON.stringify({ id: Number(document.title), text: 'Quinces' });
    return (await fetch(`/posts/${document.title}`, { method: 'PUT', body })).status;
  });
});
