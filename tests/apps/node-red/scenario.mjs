export const host = '127.0.0.1';
export const secrets = ['tulip-Harbour-41', 'rain-Gauge-77x'];

export const changes = {
  inject: { shows: /^water$/m },
  setCredentials: { shows: /"user":"gardener","password":"rain-Gauge-77x"/ },
  addFlow: {
    shows: /"label": ?"Flow 1"/,
    dependsOn: 'the deploy before it, whose answer gives the `rev` that this one sends',
  },
};

export const realWrites = [/^POST \S+\/inject\//, /^POST \S+\/flows(\s|$)/];

export async function steps({ page, baseUrl, read, write }) {
  const node = (n) => page.locator(`g[id="a00000000000000${n}"]`);
  const deploy = async () => {
    const answer = page.waitForResponse((r) => r.request().method() === 'POST' && r.url().endsWith('/flows'));
    await page.click('#red-ui-header-button-deploy');
    const ok = (await answer).ok();
    await page.waitForTimeout(1200);
    return ok;
  };
  await read('signIn', async () => {
    await page.goto(baseUrl);
    await page.fill('#node-dialog-login-username', 'mara', { timeout: 30000 });
    await page.fill('#node-dialog-login-password', secrets[0]);
    await page.click('#node-dialog-login-submit');
    await node(2).waitFor({ timeout: 30000 });
  });
  await read('liveStatus', () => page.getByText('soil 41%').waitFor());
  await read('search', async () => {
    await page.evaluate(() => RED.actions.invoke('core:search'));
    await page.locator('.red-ui-search:visible input').first().pressSequentially('Pump');
    await page.locator('.red-ui-search-result', { hasText: 'Pump log' }).waitFor();
    await page.keyboard.press('Escape');
  });
  await write('inject', async () => {
    await node(2)
      .locator('.red-ui-flow-node-button-button')
      .click({ position: { x: 4, y: 8 }, force: true });
    await page.getByText('Successfully injected').waitFor();
  });
  await write('setCredentials', async () => {
    await node(5).locator('rect.red-ui-flow-node').dblclick({ force: true });
    await page.fill('#node-input-user', 'gardener');
    await page.fill('#node-input-password', secrets[1]);
    await page.click('#node-dialog-ok');
    await page.waitForTimeout(800);
    return deploy();
  });
  await write('addFlow', async () => {
    await page.evaluate(() => RED.actions.invoke('core:add-flow'));
    await page.waitForTimeout(500);
    return deploy();
  });
}
