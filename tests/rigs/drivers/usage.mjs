// Uses a page in many ways through Playwright, each of which sends the write /w/NAME.
// Tells what the page can see of the watcher.
import { finish, origins } from '../lib/driver.mjs';
import { tool } from '../lib/tools.mjs';

const html = (origin, src) => `${origin}/html?${new URLSearchParams({ src })}`;
const framed = `<button onclick="fetch('/w/frame', { method: 'POST' }).then(() => this.remove())">Framed</button>`;
const markup = `
<script>
  const done = {};
  const post = (name) => fetch('/w/' + name, { method: 'POST' }).then(() => (done[name] = true));
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const socket = new WebSocket('wss://' + location.host + '/w/socket');
  post('load').then(() => pause(5000)).then(() => post('idle'));
</script>
<input id="note" aria-label="Note" oninput="post('typing')" onkeydown="event.key === 'Enter' && post('enter')">
<button id="text" onclick="post('text')"><i aria-hidden="true">x</i> Sa<b>ve</b> <input value="private"></button>
<span id="what">Archive all</span><button id="by" aria-labelledby="what" onclick="post('labelledby')">x</button>
<input id="value" type="button" value="Publish" onclick="confirm('Sure?') && post('confirm')">
<label>Size <select onchange="post('select')"><option>S<option>L</select></label>
<div id="chain" style="cursor: pointer" onclick="fetch('/html').then(() => post('chain'))"><b>Sync</b></div>
<button id="send" title="Send" onclick="socket.send(new Uint8Array(5000)); socket.send('text')"></button>
<iframe src="${html(origins.B, framed)}"></iframe>
<a id="popup" target="_blank" href="/trash/popup">Trash elsewhere</a>
<a id="link" href="/trash/link?token=abc#top"><img alt="Trash" width="20" height="20"></a>`;

const browser = await tool('playwright-core').chromium.connectOverCDP(process.env.WRITEGATE_CDP_URL);
const page = await browser.contexts()[0].newPage();
page.on('dialog', (dialog) => dialog.accept());
const done = (name) => page.waitForFunction(`done.${name}`);

await page.goto(html(origins.A, markup));
await done('idle');
await page.fill('#note', 'private');
await done('typing');
await page.press('#note', 'Enter');
await done('enter');
for (const [selector, name] of Object.entries({
  text: 'text',
  by: 'labelledby',
  value: 'confirm',
  chain: 'chain',
})) {
  await page.click(`#${selector}`, { position: { x: 4, y: 4 } });
  await done(name);
}
await page.selectOption('select', 'L');
await done('select');
const button = page.frameLocator('iframe').locator('button');
await button.click();
await button.waitFor({ state: 'detached' });
await page.waitForFunction('socket.readyState === WebSocket.OPEN');
await page.click('#send');
await page.waitForFunction('socket.bufferedAmount === 0');
const traces = await page.evaluate(() =>
  Object.getOwnPropertyNames(window).filter((it) => /writegate/i.test(it)),
);
const [popup] = await Promise.all([page.context().waitForEvent('page'), page.click('#popup')]);
await popup.waitForLoadState();
await Promise.all([page.waitForURL(/trash\/link/), page.click('#link')]);
await page.goto(`${origins.A}/trash/visit`);
await page.goto(html(origins.A, '<form method="post" action="/w/form"><button>Order</button></form>'));
await page.evaluate(() => fetch('/w/evaluated', { method: 'POST' }));
await Promise.all([page.waitForURL(/w\/form/), page.click('button')]);
finish(traces);
