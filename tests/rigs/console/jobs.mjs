// A whole job, staged or planned.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { asking, button, isLive, makeJob } from './stage.mjs';

const skus = (stage) => stage.arrived.flatMap((line) => line.match(/K-\d+/) ?? []);
const ALL_BUT_7 = [1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12].map((n) => `K-${n}`);

/** Tabs to a control, and presses a key on it. */
async function byKeyboard(page, control, key = 'Enter') {
  await control.waitFor();
  for (let tabs = 0; !(await control.evaluate((it) => it === document.activeElement)); tabs++) {
    assert.ok(tabs < 200, 'the keyboard does not reach it');
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press(key);
}

export async function a_job_is_one_table_whose_outlier_is_dropped(stage, page) {
  const { session } = await asking(stage, '--stage');
  await makeJob(session);
  await page.getByText('14 writes staged').waitFor();
  const shown = await page.locator('.job').innerText();
  for (const part of [
    /unit\s+box/,
    /price is far above the others/,
    /in the path, from #1/,
    /every: 24h → 1h/,
  ])
    assert.match(shown, part);
  assert.deepEqual(await page.locator('.job mark').allInnerTexts(), ['1999']);

  await byKeyboard(page, button(page, 'Open write 8'));
  await page.locator('dialog .card', { hasText: 'K-7' }).waitFor();
  await page.keyboard.press('Escape');
  await byKeyboard(page, button(page, 'Select outliers'));
  await byKeyboard(page, button(page, 'Drop selected'));
  await page.getByText('13 writes staged').waitFor();
  await page.getByLabel(/Select all of .*lines/).check();
  await button(page, 'Approve selected').click();
  await page.getByText('2 writes staged').waitFor();
  assert.deepEqual(stage.arrived, []);

  await byKeyboard(page, button(page, 'Approve and send 2 writes'));
  await page.getByText('13 of 14 sent').waitFor();
  assert.deepEqual(skus(stage), ALL_BUT_7);
  assert.deepEqual([...new Set(stage.paths())], ['/orders', '/orders/41/lines', '/flow']);
}

export async function a_plan_is_reviewed_and_then_watched_as_it_is_applied(stage, page) {
  await stage.serve();
  const rehearsal = await stage.session('rehearse', '--simulate');
  await makeJob(rehearsal);
  writeFileSync('plan.json', JSON.stringify(await stage.run('session', 'report', rehearsal.id)));
  await page.goto((await stage.start(['console', '--plan', 'plan.json', '--no-open'])).url);
  await isLive(page);
  await button(page, 'Select outliers').click();
  await button(page, 'Drop selected').click();
  await page.getByText('Plan of 13 writes').waitFor();
  assert.equal((await stage.run('plan', 'show', 'plan.json')).points.length, 13);

  const commit = await stage.session('ask', '--commit', 'plan.json', '--ask-timeout', '0');
  await stage.enter();
  await page.getByText('13 planned').waitFor();
  await makeJob(commit);
  await page.getByText('13 sent').waitFor();
  assert.deepEqual(skus(stage), ALL_BUT_7);
}
