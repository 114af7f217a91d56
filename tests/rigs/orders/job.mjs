// `node job.mjs URL`: a page places an order, with each id taken from the answer before.
import { scenario } from '../lib/scenario.mjs';

async function placeOrder() {
  async function call(method, path, body) {
    const headers = { 'content-type': 'application/json' };
    const answer = await fetch(path, { method, headers, body: JSON.stringify(body) });
    if (!answer.ok) throw new Error(await answer.text());
    return answer.json().catch(() => null);
  }
  const { id } = await call('POST', '/api/orders', { customer: 'Ann' });
  history.pushState(null, '', `/orders/${id}`);
  const line = await call('POST', `/api/orders/${id}/lines`, { item: 'kettle' });
  await call('POST', `/api/orders/${id}/lines`, { item: 'rope' });
  await call('PATCH', `/api/orders/${id}/lines/${line.id}`, { quantity: 2 });
  if ((await call('GET', `/api/orders/${id}`)).customer !== 'Ann') throw new Error('the order is lost');
  await call('POST', `/api/orders/${id}/confirm`, { order: id });
}

await scenario(async (page) => {
  await page.goto('/');
  await page.evaluate(placeOrder);
  return null;
});
