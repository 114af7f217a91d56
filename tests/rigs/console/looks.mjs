// Each view at two widths, light and dark.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { tool } from '../lib/tools.mjs';
import { asking, button, card, makeJob, reaches } from './stage.mjs';

const AXE = readFileSync(tool.resolve('axe-core/axe.min.js'), 'utf8');

async function look(page, name) {
  await page.evaluate(AXE);
  for (const width of [390, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    for (const colorScheme of ['dark', 'light']) {
      const view = `${name}-${width}-${colorScheme}`;
      await page.emulateMedia({ colorScheme });
      await page.waitForTimeout(250);
      await page.waitForFunction(() => !document.querySelector('.moving'));
      if (process.env.SHOTS)
        await page.screenshot({ path: `${process.env.SHOTS}/${view}.png`, fullPage: true });
      const { violations } = await page.evaluate(() => axe.run({ resultTypes: ['violations'] }));
      const serious = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
      const found = serious.flatMap(({ id, nodes }) =>
        nodes.map(({ html }) => `${id}: ${html.slice(0, 120)}`),
      );
      assert.deepEqual(found, [], view);
      assert.ok(
        await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
        `${view} is too wide`,
      );
    }
  }
  assert.doesNotMatch(await page.locator('body').innerText(), /`/);
}

export async function every_view_passes_axe_on_a_phone_and_a_desk(stage, page) {
  const { daemon, session } = await asking(stage, '--task', 'Refund order 41', '--ask-timeout', '600');
  const job = await stage.session('ask', '--stage', '--task', "Enter Ann's order");
  await makeJob(job);
  session.hold('/admin/customers/1042/orders/41/refund?notify=true', {
    amount: 120,
    reason: 'Arrived broken',
  });
  await reaches(page, 'refund?', 'held');
  await page.getByText('14 writes staged').waitFor();
  await look(page, 'console');

  await page.setViewportSize({ width: 390, height: 800 });
  const lineEnds = await card(page, 'refund?')
    .locator('h2')
    .evaluate((url) =>
      [...url.childNodes].map((piece) => {
        const range = document.createRange();
        range.selectNode(piece);
        return new Set([...range.getClientRects()].map(({ top }) => top)).size;
      }),
    );
  assert.equal(Math.max(...lineEnds), 1, 'a segment of the URL is broken');

  await button(card(page, 'refund?'), 'This is noise').click();
  await button(page, 'Save the rule').waitFor();
  await look(page, 'rule');

  const stranger = await page.context().browser().newPage();
  await stranger.goto(daemon.url);
  await stranger.getByText('The console is locked').waitFor();
  await look(stranger, 'locked');

  await job.send('/notes', { note: `${'word '.repeat(620)}the very end` });
  writeFileSync('report.json', JSON.stringify(await stage.run('session', 'report', job.id)));
  await stage.command('report', 'report.json', '--html', '--out', 'report.html');
  await page.goto(pathToFileURL('report.html').href);
  assert.deepEqual(await page.locator('.sheet mark').allInnerTexts(), ['1999']);
  await page.getByText('show all').click();
  await page.getByText('the very end').waitFor();
  await look(page, 'report');
}
