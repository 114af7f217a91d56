// A person at the console: `node main.mjs WRITEGATE SCENE`, with a browser at WRITEGATE_CDP_URL. What reached the site
// decides each scene. With SHOTS set to a folder, screenshots go there.
import assert from 'node:assert/strict';
import { scenario } from '../lib/scenario.mjs';
import * as answers from './answers.mjs';
import * as jobs from './jobs.mjs';
import * as looks from './looks.mjs';
import * as reach from './reach.mjs';
import * as reading from './reading.mjs';
import { setStage } from './stage.mjs';

const [program, name] = process.argv.slice(2);
const scene = { ...answers, ...jobs, ...looks, ...reach, ...reading }[name];

await scenario(async (page) => {
  const errors = [];
  page.context().on('weberror', (error) => errors.push(error.error().stack));
  const stage = await setStage(program, page);
  try {
    await scene(stage, page);
  } catch (error) {
    console.error(await page.locator('body').innerText({ timeout: 2000 }).catch(String));
    throw error;
  } finally {
    await stage.end();
  }
  assert.deepEqual(errors, []);
  return null;
});
