// Every test writes to the same URLs, and leaves a write on its way as it ends.
import { expect, test } from 'writegate/playwright';

for (let number = 0; number < 50; number++) {
  test(`number ${number}`, async ({ page, request, gate }) => {
    const body = JSON.stringify({ number });
    await page.goto('/');
    await page.evaluate((body) => fetch('/page', { method: 'POST', body }), body);
    await request.post('/driver', { data: { number } });

    const writes = (await gate.writes()).map((it) => [
      new URL(it.url).pathname,
      it.body.text,
      it.source.type,
    ]);
    expect(writes).toEqual([
      ['/page', body, 'page'],
      ['/driver', body, 'driver'],
    ]);
    await page.evaluate((body) => void fetch('/late', { method: 'POST', body }), body);
  });
}
