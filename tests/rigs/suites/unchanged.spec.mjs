// Knows nothing of the gate, and passes whatever becomes of its writes.
import { test } from '@playwright/test';

async function click(page) {
  await page.goto(process.env.SHOP);
  await page.getByRole('button').click();
  await page.locator('#status').waitFor();
}

test('a page', ({ page }) => click(page));

test('a persistent context', async ({ playwright, launchOptions }, info) => {
  const context = await playwright.chromium.launchPersistentContext(
    info.outputPath('profile'),
    launchOptions,
  );
  await click(await context.newPage());
  await context.request.post('/persistent-request');
  await context.close();
});

test('page.request', ({ page }) => page.request.post('/page-request'));

test('the request fixture', ({ request }) => request.post('/request-fixture'));

test('a new request context', async ({ playwright }) => {
  const request = await playwright.request.newContext({ userAgent: 'Mozilla/5.0' });
  if ((await request.get('/moved')).url() !== `${process.env.SHOP}/`) throw new Error('a read failed');
  await request.post('/new-context');
});
