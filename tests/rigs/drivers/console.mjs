// A person at the console: `node console.mjs SCENE LINK [PROXY ORIGIN]`. The writes go to ORIGIN by PROXY.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { scenario } from '../lib/scenario.mjs';

const [scene, link, proxy, origin] = process.argv.slice(2);

/** The status that a gated client gets for a form. */
async function post(path, body, signal) {
  const headers = { host: new URL(origin).host, 'content-type': 'application/x-www-form-urlencoded' };
  const request = http.request(proxy, { method: 'POST', path: origin + path, headers, signal }).end(body);
  const [response] = await once(request, 'response');
  return response.resume().statusCode;
}

const card = (page, text) => page.locator('.slot', { hasText: text });
const button = (within, name) => within.getByRole('button', { name });
const reaches = (page, text, state) => card(page, text).locator(`.card[data-state=${state}]`).waitFor();
const isLive = (page) => page.locator('#link.live').waitFor();

const scenes = {
  async decide(page) {
    const first = post('/first', 'price=12&password=hunter2');
    await reaches(page, '/first', 'held');
    assert.match(
      await card(page, '/first').innerText(),
      /price\s+12\s+password\s+\*\*\* masked.*\d:\d\d left/s,
    );
    await page.keyboard.press('a'); // No card is chosen, so this answers none.
    await page.keyboard.press('j');

    const second = post('/second', 'price=13');
    await reaches(page, '/second', 'held');
    const place = await card(page, '/second').evaluate((slot) => slot.offsetTop);
    await page.keyboard.press('a');
    assert.equal(await first, 200);
    await reaches(page, '/first', 'sent');
    await page.keyboard.press('a'); // The choice has not moved on by itself.
    assert.ok((await card(page, '/second').evaluate((slot) => slot.offsetTop)) >= place, 'the card moved up');

    // A card that has just moved into another's place is not there for a click.
    const isHit = await page.evaluate(() => {
      document.querySelector('#clear').click();
      const approve = document.querySelector('.approve');
      const { x, y } = approve.getBoundingClientRect();
      return document.elementFromPoint(x + 9, y + 9) === approve;
    });
    assert.equal(isHit, false);
    await button(card(page, '/second'), 'Deny').click();
    assert.equal(await second, 403);

    const leaving = new AbortController();
    post('/third', 'n=3', leaving.signal).catch(() => {});
    await reaches(page, '/third', 'held');
    leaving.abort();
    await button(card(page, '/third'), 'Approve a retry').click();
    await reaches(page, '/third', 'approved');
    assert.equal(await post('/third', 'n=3'), 200);
  },

  async job(page) {
    await page.getByText('5 writes staged').waitFor();
    await page.getByLabel('Select write 2').check();
    await button(page, 'Drop selected').click();
    await button(page, 'Approve and send 3 writes').click();
    await page.locator('.job h3', { hasText: 'ended' }).waitFor();
    return page.locator('.job tbody').evaluateAll((rows) => rows.map((row) => row.dataset.state));
  },

  async turns(page) {
    page.on('dialog', (dialog) => dialog.accept());
    await button(page, 'Hand to a person').click();
    await page.getByText("A person's turn").waitFor();
    assert.equal(await post('/lost', 'n=1'), 502);
    await button(page, 'Give back to the guard').click();
    await button(page, 'Hand to a person').waitFor();
    assert.equal(await post('/guarded', 'n=2'), 403);
    await page.getByText('It belongs to another gate process').waitFor();

    await page.reload();
    await page.locator('#timeline summary[data-state=blocked]', { hasText: '/guarded' }).waitFor();
    await button(card(page, '/lost'), 'It did not').click();
    await reaches(page, '/lost', 'resolved');

    // A webhook's link has no ticket. It works beside an open console, and nowhere else.
    const plain = `${new URL(link).origin}/#${await card(page, '/lost').getAttribute('data-id')}`;
    const tab = await page.context().newPage();
    await tab.goto(plain);
    await reaches(tab, '/lost', 'resolved');
    for (const url of [plain, link]) {
      const stranger = await page.context().browser().newPage();
      await stranger.goto(url);
      await stranger.getByText('The console is locked').waitFor();
    }
  },

  async approve(page) {
    await button(page, 'Approve').click();
    await page.locator('#timeline [data-state=sent]').waitFor();
  },

  async read(page) {
    await page.locator('.card h2').first().waitFor();
    await page.locator('summary').evaluateAll((all) => all.map((summary) => summary.click()));
    return { text: await page.locator('body').innerText(), planted: await page.locator('img, i').count() };
  },
};

await scenario(async (page) => {
  const trouble = [];
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on('request', (request) => {
    if (new URL(request.url()).origin !== new URL(link).origin) trouble.push(`it loads ${request.url()}`);
  });
  await page.goto(link);
  if (link.startsWith('http')) await isLive(page);
  assert.doesNotMatch(await page.evaluate(() => location.href), /ticket/);
  const told = await scenes[scene](page).catch(async (error) => {
    console.error(await page.locator('body').innerText());
    throw error;
  });
  assert.deepEqual(trouble, []);
  return told ?? null;
});
