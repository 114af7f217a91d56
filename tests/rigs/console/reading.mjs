// What a card shows, and the rules that are made from one.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { asking, button, card, reaches } from './stage.mjs';

export async function all_of_a_write_can_be_read(stage, page) {
  const { session } = await asking(stage, '--task', 'Tidy the catalogue');
  session.hold('/items/4', undefined, {
    headers: { 'x-http-method-override': 'DELETE', 'x-tenant': 'acme' },
  });
  const shown = await card(page, '/items/4').innerText();
  for (const part of ['DELETE (sent as POST)', 'x-tenant:\tacme', 'Tidy the catalogue', stage.site])
    assert.ok(shown.includes(part), `no ${part} in ${shown}`);

  const body = {
    count: 12,
    code: '12',
    note: `${'word '.repeat(620)}the very end`,
    password: 'hunter2hunter2',
  };
  const sent = session.send('/notes', body);
  await card(page, '/notes').getByText('show all').click();
  const whole = await card(page, '/notes').innerText();
  assert.match(whole, /count\s+12 number\s+code\s+"12"\s/);
  assert.ok(whole.includes(body.note) && !whole.includes('hunter2'), whole);
  await button(card(page, '/notes'), 'Approve').click();
  await sent;
  assert.deepEqual(stage.arrived, [`POST /notes ${JSON.stringify(body)}`]);

  page.on('dialog', (dialog) => dialog.accept());
  await button(page, 'Hand to a person').click();
  await page.locator('.session', { hasText: /(10:00|9:\d\d) left/ }).waitFor();
}

export async function a_rule_is_saved_from_a_card(stage, page) {
  const { session } = await asking(stage);
  const policy = () => readFileSync('own.toml', 'utf8');
  const before = policy();
  session.hold('/report/41', { year: 2026 });
  await button(card(page, '/report/41'), 'This only reads').click();
  const rule = await page.locator('dialog pre').innerText();
  assert.match(rule, /\[\[reads]].*path = "\/report\/\*"/s);
  await page.keyboard.press('Escape');
  assert.equal(policy(), before);

  await button(card(page, '/report/41'), 'This only reads').click();
  await button(page, 'Save the rule').click();
  await page.getByText('Saved in').waitFor();
  assert.equal(policy().trim(), `${before}\n${rule}`.trim());
  assert.equal((await session.send('/report/42', { year: 2025 })).status, 200);

  await page.evaluate(() => document.querySelector('#notice').replaceChildren());
  session.hold('/seen', { at: 1 });
  await button(card(page, '/seen'), 'This is noise').click();
  await button(page, 'Save the rule').click();
  await page.getByText('Saved in').waitFor();
  assert.match(policy(), /\[\[reads]].*\[\[noise]]/s);
  assert.equal((await session.send('/seen', { at: 2 })).status, 403);

  // The rule for reads does not cover a request that speaks of a change.
  session.hold('/report/43', { action: 'delete' });
  await reaches(page, '/report/43', 'held');
  assert.deepEqual(stage.paths(), ['/report/42']);
}

export async function a_form_is_pictured_and_back_from_not_sent_sends_nothing(stage, page) {
  await stage.serve();
  await stage.enter();
  const shop = await stage.gatedPage('--mode', 'ask', '--pictures');
  const submit = async (title) => {
    await shop.getByLabel('Title').fill(title);
    await button(shop, 'Save').click({ noWaitAfter: true });
  };
  await submit('Kettle');
  const picture = card(page, 'Kettle').getByRole('img');
  const [red, green, blue] = await picture.evaluate(async (image) => {
    await image.decode();
    const canvas = new OffscreenCanvas(1, 1).getContext('2d');
    canvas.drawImage(image, -200, -200);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  });
  assert.ok(red < 20 && Math.abs(green - 128) < 20 && blue > 235, 'it is not the page');

  await button(page, 'Deny').click();
  await reaches(page, 'Kettle', 'denied');
  assert.equal(await picture.count(), 0);
  await shop.getByRole('heading', { name: 'Not sent' }).waitFor();
  assert.doesNotMatch(await shop.locator('body').innerText(), /`/);
  await shop.goBack({ waitUntil: 'commit' });
  assert.equal(await shop.getByLabel('Title').inputValue(), 'Kettle');
  assert.deepEqual([stage.arrived, await stage.run('pending')], [[], []]);

  await shop.locator('form').evaluate((form) => form.setAttribute('action', '/lost'));
  await submit('Rope');
  await button(card(page, 'Rope'), 'Approve').click();
  await shop.getByText('Check the site first').waitFor();
  assert.deepEqual(stage.arrived, ['POST /lost title=Rope']);
}
