import { chromium } from 'playwright-core';

// `writegate run` starts the browser, and gives its address in this variable.
const browser = await chromium.connectOverCDP(process.env.WRITEGATE_CDP_URL);
const page = await browser.contexts()[0].newPage();
await page.goto('http://127.0.0.1:8080/');

const notes = { Quince: 'Makes good jelly.', Damson: 'Pick in September.' };
for (const [title, text] of Object.entries(notes)) {
  await page.getByRole('button', { name: 'new tiddler', exact: true }).click();
  await page.locator('input.tc-titlebar').fill(title);
  await page.frameLocator('iframe.tc-edit-texteditor-body').locator('textarea').fill(text);
  const saved = page.waitForResponse(`**/tiddlers/${title}`);
  await page.getByRole('button', { name: 'Confirm changes' }).click();
  await saved;
  await page.locator('.tc-tiddler-edit-frame').waitFor({ state: 'detached' });
}
await browser.close();
