// In TypeScript, which Playwright loads as CommonJS. A test whose name starts with "fails" must.
import { expect, type Page, test } from 'writegate/playwright';

async function submit(page: Page) {
  await page.goto('/');
  await page.setContent('<form method=post action=/form><input name=title value=New><button>Save</button>');
  const [answer] = await Promise.all([page.waitForResponse('**/form'), page.getByRole('button').click()]);
  expect(answer.status()).toBe(200);
}

test('a refund', async ({ page, gate }) => {
  await page.goto('/');
  await expect(gate).toHaveNoWrites();
  await page.getByRole('button').click();
  await expect(gate).toHaveBlocked({ method: 'POST', url: /refund$/, fields: { amount: '12' } });
  await expect(gate).toHaveBlocked({ url: '/refund', fields: { amount: 12 } });
  await expect(gate).not.toHaveBlocked({ method: 'PUT' });
  await expect(gate).not.toHaveBlocked({ url: '/ref' });
});

test('fails on another value', async ({ request, gate }) => {
  await request.post('/refund', { data: { amount: 13 } });
  await expect(gate).toHaveBlocked({ fields: { amount: '12' } }, { timeout: 1 });
});

test('fails on a write', async ({ request, gate }) => {
  await request.delete('/orders/41');
  await expect(gate).toHaveNoWrites();
});

test('fails unawares', ({ page }) => submit(page));

test('aware of the form', async ({ page, gate }) => {
  await submit(page);
  await expect(gate).toHaveBlocked({ url: '/form' });
});

test.describe(() => {
  test.use({ simulate: true });

  test('a simulated order', async ({ request, gate }) => {
    const data = { customer: 'Zoë', total: 12, created: new Date().toISOString() };
    const { id } = await (await request.post('/orders?draft=yes', { data })).json();
    await expect(await request.post(`/orders/${id}/lines`, { data: { item: 'kettle' } })).toBeOK();
    expect(await gate.snapshot({ ignore: ['created'] })).toMatchSnapshot('writes.txt');
  });
});

test('the next is not simulated', async ({ request }) => {
  expect((await request.post('/orders')).status()).toBe(403);
});
