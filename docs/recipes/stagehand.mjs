// writegate run --no-browser --keep-going -- node stagehand.mjs URL
import { localBrowser, Stagehand } from '@browserbasehq/stagehand';

const browser = await localBrowser.launch({ headless: true });
const stagehand = await Stagehand.create({ browser });

const [page] = await browser.context.pages();
await page.goto(process.argv[2]);
await page.locator('button').click();
await page.waitForSelector('#status');
console.log(await page.title(), await page.locator('#status').textContent());
await stagehand.close();
await browser.close();
