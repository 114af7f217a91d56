// `node drive.mjs APP URL RESULT`: takes an app's steps in the browser at WRITEGATE_CDP_URL.
// A step that throws, or returns false, has failed, and the next one runs. RESULT gets the failed reads.
import { writeFileSync } from 'node:fs';
import { PATIENCE_MS } from '../../rigs/lib/cdp.mjs';
import { tool } from '../../rigs/lib/tools.mjs';

const READ_MS = 20_000;
/** Shorter, since a rehearsal waits this long for the effect of each blocked write. */
const WRITE_MS = 10_000;

const [app, baseUrl, resultFile] = process.argv.slice(2);
const { steps } = await import(`../${app}/scenario.mjs`);
const { chromium } = tool('playwright-core');
const browser = await chromium.connectOverCDP(process.env.WRITEGATE_CDP_URL, { timeout: PATIENCE_MS });
const page = await browser.contexts()[0].newPage();
await page.setViewportSize({ width: 1500, height: 1000 });
page.setDefaultNavigationTimeout(PATIENCE_MS);
page.on('dialog', (dialog) => dialog.accept().catch(() => {}));

// A step need not wait out its time once the gate has shown its own page in place of the app's.
const notSent = page.getByRole('heading', { name: /^(Not sent|Staged)$/ });
async function stopIfNotSent() {
  if (await notSent.count()) throw new Error('not sent');
}

async function attempt(name, body, timeout) {
  page.setDefaultTimeout(timeout);
  try {
    if ((await body()) === false) throw new Error('refused');
    return true;
  } catch (error) {
    console.error(`step ${name}: ${error.message.split('\n').slice(0, 3).join(' ')}`);
    return false;
  }
}

const failedReads = [];
await steps({
  page,
  baseUrl,
  go: (path) => page.goto(baseUrl + path),
  async see(selector, timeout) {
    await page.locator(selector).or(notSent).first().waitFor({ timeout });
    await stopIfNotSent();
  },
  async submit(selector) {
    await Promise.all([page.waitForNavigation(), page.locator(selector).first().click()]);
    await stopIfNotSent();
  },
  async read(name, body) {
    if (!(await attempt(name, body, READ_MS))) failedReads.push(name);
  },
  write: (name, body) => attempt(name, body, WRITE_MS),
});
writeFileSync(resultFile, JSON.stringify(failedReads));
await page.close();
await browser.close(); // Over DevTools this only disconnects.
