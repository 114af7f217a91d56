// writegate run --no-browser -- node playwright.mjs URL
import { chromium } from 'playwright-core';

// Any path will do, or none.
const browser = await chromium.launch({ executablePath: process.env.CHROME_PATH });

const page = await browser.newPage();
await page.goto(process.argv[2]);
await page.getByRole('button', { name: 'Refund' }).click();
console.log(await page.title(), await page.locator('#status').textContent());
await browser.close();
