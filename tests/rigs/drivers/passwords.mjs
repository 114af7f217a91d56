// Types the three passwords that it is given, and sends each under an innocent name: by a socket at each
// keystroke, by fetch, and by a form.
import { args, finish, origins } from '../lib/driver.mjs';
import { tool } from '../lib/tools.mjs';

const src = `
<script>
  const socket = new WebSocket('wss://' + location.host + '/w/socket');
  const post = (a) => fetch('/w/fetch', { method: 'POST', body: JSON.stringify({ a, b: btoa(a), c: 'apples' }) });
</script>
<input id="keys" type="password" oninput="socket.send(JSON.stringify({ args: [JSON.stringify(this.value)] }))">
<input id="shown" type="password" oninput="window.sent = post(this.value)">
<form method="post" action="/w/form"><input id="field" name="a" type="password"><input name="c" value="apples">
<button>Go</button></form>`;

const browser = await tool('playwright-core').chromium.connectOverCDP(process.env.WRITEGATE_CDP_URL);
const page = await browser.contexts()[0].newPage();
await page.goto(`${origins.A}/html?${new URLSearchParams({ src })}`);
await page.waitForFunction('socket.readyState === WebSocket.OPEN');
await page.locator('#keys').pressSequentially(args[0]);
await page.waitForFunction('socket.bufferedAmount === 0');
await page.evaluate(`shown.type = 'text'`);
await page.fill('#shown', args[1]);
await page.evaluate('sent.then(() => {})');
await page.fill('#field', args[2]);
await Promise.all([page.waitForURL(/w\/form/), page.press('#field', 'Enter')]);
finish();
