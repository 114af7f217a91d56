// No control takes an answer that was meant for something else.
import assert from 'node:assert/strict';
import { asking, button, card, fields, reaches } from './stage.mjs';

/** Moves the pointer onto a button once that takes clicks, and leaves it there. */
const restOn = (target) => target.hover();
const isArmed = (target) => target.and(target.page().locator(':not(.moving)')).waitFor();

async function clickInPlace(page, clickCount = 1) {
  await page.mouse.down({ clickCount });
  await page.mouse.up({ clickCount });
}

export async function a_resting_pointer_approves_no_retry(stage, page) {
  const { session } = await asking(stage);
  await page.setViewportSize({ width: 1280, height: 1600 });
  const leave = session.hold('/pay', { sum: 5 });
  await restOn(button(page, 'Deny'));
  const place = await button(page, 'Deny').boundingBox();
  leave();
  await reaches(page, '/pay', 'abandoned');
  await clickInPlace(page);
  assert.equal((await button(page, 'Deny').boundingBox()).x, place.x);
  assert.notEqual(await card(page, '/pay').getAttribute('data-state'), 'approved');

  // On Approve, too, and however long the pointer rests.
  const leaveAgain = session.hold('/refund', { sum: 6 });
  await restOn(button(card(page, '/refund'), 'Approve'));
  leaveAgain();
  await isArmed(button(card(page, '/refund'), 'Approve a retry'));
  await clickInPlace(page);
  await page.getByText('came under your pointer').waitFor();
  const pending = await stage.run('pending');
  assert.equal(pending.find(({ url }) => url.endsWith('/refund')).state, 'abandoned');

  await button(card(page, '/refund'), 'Approve a retry').click();
  await reaches(page, '/refund', 'approved');
  assert.equal((await session.send('/refund', { sum: 6 })).status, 200);
  assert.deepEqual(stage.paths(), ['/refund']);
}

export async function a_double_click_resolves_nothing_and_a_wrong_outcome_is_corrected(stage, page) {
  const { session } = await asking(stage);
  session.hold('/lost', { sum: 5 });
  await restOn(button(page, 'Approve'));
  await clickInPlace(page);
  await reaches(page, '/lost', 'unknown');
  await clickInPlace(page, 2);
  await isArmed(button(page, 'It took effect'));
  await clickInPlace(page, 3);
  await clickInPlace(page);
  await page.getByText('came under your pointer').waitFor();
  assert.equal((await stage.run('pending', '--unknown')).length, 1);

  await button(page, 'It took effect').click();
  await button(page, 'Correct: it did not').click();
  await card(page, 'this corrects').getByText('no', { exact: true }).waitFor();
  assert.deepEqual(stage.paths(), ['/lost']);
}

export async function a_key_answers_only_the_chosen_card_in_view(stage, page) {
  const { session } = await asking(stage);
  const first = session.send('/first', fields(40));
  await reaches(page, '/first', 'held');
  const leave = session.hold('/second', fields(40));
  await reaches(page, '/second', 'held');
  const isInView = (words) =>
    card(page, words)
      .locator('h2')
      .evaluate(
        (url) => url.getBoundingClientRect().top >= 0 && url.getBoundingClientRect().bottom <= innerHeight,
      );
  const refuses = async (words) => {
    await page.evaluate(() => document.querySelector('#notice').replaceChildren());
    await page.keyboard.press('a');
    await page.locator('#notice', { hasText: words }).waitFor();
  };

  await page.keyboard.press('j');
  assert.ok(await isInView('/first'));
  await card(page, '/second').evaluate((slot) => slot.scrollIntoView());
  await refuses('out of view');

  await page.evaluate((id) => location.assign(`#${id}`), await card(page, '/second').getAttribute('data-id'));
  await page.locator('.slot:focus', { hasText: '/second' }).waitFor();
  await refuses('Choose a write');

  await page.keyboard.press('j');
  assert.ok(await isInView('/second'));
  leave();
  await reaches(page, '/second', 'abandoned');
  await refuses('Choose a write');

  await page.keyboard.press('/');
  await page.keyboard.type('kad');
  await page.locator('[name=q]').blur();
  assert.deepEqual(
    (await stage.run('pending')).map(({ state }) => state),
    ['held', 'abandoned'],
  );

  await page.keyboard.press('j');
  assert.ok(await isInView('/first'));
  await page.keyboard.press('a');
  assert.equal((await first).status, 200);
  assert.deepEqual(stage.paths(), ['/first']);
}

export async function an_approved_retry_can_be_taken_back(stage, page) {
  const { session } = await asking(stage);
  const leave = session.hold('/pay', { sum: 5 });
  await reaches(page, '/pay', 'held');
  leave();
  await button(page, 'Approve a retry').click();
  await reaches(page, '/pay', 'approved');
  await page.waitForTimeout(5000); // Longer than a decided card stays.
  await button(page, 'Take back').waitFor();
  await page.reload();
  await button(page, 'Take back').click();
  await reaches(page, '/pay', 'denied');
  session.hold('/pay', { sum: 5 });
  await reaches(page, '/pay', 'held');
  assert.deepEqual(stage.arrived, []);

  await button(page, 'Approve').click();
  await reaches(page, '/pay', 'sent');
  assert.deepEqual(stage.paths(), ['/pay']);
}
