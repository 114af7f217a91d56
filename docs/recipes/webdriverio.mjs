// writegate run --no-browser -- node webdriverio.mjs URL
import { remote } from 'webdriverio';

const browser = await remote({
  logLevel: 'warn',
  capabilities: { browserName: 'chrome', 'goog:chromeOptions': { binary: process.env.WRITEGATE_CHROME } },
});

await browser.url(process.argv[2]);
await browser.$('button=Refund').click();
console.log(await browser.getTitle(), await browser.$('#status').getText());
await browser.deleteSession();
