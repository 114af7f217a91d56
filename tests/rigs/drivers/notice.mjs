// Writes from a page with a strict CSP, in a modal dialog, and reloads. Tells the alerts that each page has.
import { finish, origins } from '../lib/driver.mjs';
import { tool } from '../lib/tools.mjs';

const browser = await tool('playwright-core').chromium.connectOverCDP(process.env.WRITEGATE_CDP_URL);
const [context] = browser.contexts();
const [page, other] = [await context.newPage(), await context.newPage()];
const src = '<dialog><button>Save</button></dialog>';
const h = JSON.stringify({
  'content-security-policy': "default-src 'self'; require-trusted-types-for 'script'",
});
await other.goto(`${origins.B}/html`);
await page.goto(`${origins.A}/html?${new URLSearchParams({ src, h })}`);
await page.evaluate(() => document.querySelector('dialog').showModal());

/** By the browser's own accessibility tree, which leaves out what is hidden or inert. */
async function notices(page) {
  if (process.env.WRITEGATE_SESSION) await page.getByRole('alert').waitFor();
  const { nodes } = await (await context.newCDPSession(page)).send('Accessibility.getFullAXTree');
  const texts = nodes.filter((node) => !node.ignored && node.role.value === 'StaticText');
  return texts.map((node) => node.name.value).filter((text) => text.startsWith('writegate'));
}

const write = () => page.evaluate(() => fetch('/w/notice', { method: 'POST' }).then((it) => it.status));
await write();
const told = { own: await notices(page), other: await notices(other) };
await page.getByRole('button').click();
told.afterClick = await page.getByRole('alert').count();
await page.evaluate(() => fetch('/w/notice', { method: 'PUT' }).then(() => undefined));
await notices(page);
await page.reload();
told.reloaded = (await notices(page)).at(-1) ?? null;
finish(told);
