// The console reaches its gate: from many tabs, after a restart, and from afar.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { PATIENCE_MS } from '../lib/cdp.mjs';
import { tool } from '../lib/tools.mjs';
import { asking, button, card, isLive, listen, reaches } from './stage.mjs';

export async function many_tabs_starve_nothing_and_a_frozen_gate_is_not_live(stage, page) {
  const { daemon, session } = await asking(stage);
  const sent = session.send('/pay', { sum: 5 });
  const id = await card(page, '/pay').getAttribute('data-id');
  let tab;
  for (let n = 0; n < 7; n++) {
    tab = await page.context().newPage();
    await tab.goto(`${daemon.url}/#${id}`);
    await reaches(tab, '/pay', 'held');
  }
  await button(tab, 'Approve').click();
  assert.equal((await sent).status, 200);
  assert.deepEqual(stage.paths(), ['/pay']);

  daemon.child.kill('SIGSTOP');
  await tab.getByText('the gate does not answer').waitFor();
  daemon.child.kill('SIGCONT');
  await isLive(tab);
}

export async function the_console_comes_back_after_a_restart_and_finds_any_write(stage, page) {
  const daemon = await stage.serve();
  const rehearsal = await stage.session('rehearse');
  for (let n = 0; n < 500; n++) await rehearsal.send(`/items/${n}`, { sku: `K-${n}x` });
  await stage.enter();
  await stage.stop(daemon.child);
  await page.getByText('the gate does not answer').waitFor();
  await stage.serve();
  await isLive(page);
  const sent = (await stage.session('ask')).send('/pay', { sum: 5 });
  await button(page, 'Approve').click();
  assert.equal((await sent).status, 200);
  assert.deepEqual(stage.paths(), ['/pay']);

  const rows = page.locator('#timeline summary');
  await page.getByRole('link', { name: 'Older writes' }).click();
  await rows.filter({ hasText: '/items/401' }).waitFor();
  await page.keyboard.press('/');
  await page.keyboard.type('k-3x\n');
  await rows.filter({ hasText: /\/items\/3$/ }).waitFor();
  assert.equal(await rows.count(), 1);

  // The search is a link, and a tab that offers a dead key does not lock the one that opens it.
  const dead = await page.context().newPage();
  await dead.goto(`${daemon.url}/console/style.css`);
  await dead.evaluate(() => {
    const tabs = new BroadcastChannel('writegate');
    setInterval(() => tabs.postMessage('wg_console.1..00'), 20);
  });
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  await tab.locator('#timeline summary', { hasText: /\/items\/3$/ }).click();
  await tab.locator('#timeline .card', { hasText: 'K-3x' }).waitFor();
}

export async function a_signed_link_is_approved_through_a_reverse_proxy(stage, page) {
  const pair = ['-newkey', 'rsa:2048', '-nodes', '-keyout', 'key.pem', '-out', 'cert.pem'];
  execFileSync('openssl', ['req', '-x509', ...pair, '-subj', '/CN=localhost'], { stdio: 'ignore' });
  const [reserved, receiver] = [http.createServer(), http.createServer()];
  const port = await listen(reserved);
  const proxy = https.createServer({ key: readFileSync('key.pem'), cert: readFileSync('cert.pem') });
  proxy.on('request', (request, response) => {
    const { method, headers, url } = request;
    const onward = http.request({ host: '127.0.0.1', port, method, headers, path: url.replace('/gate', '') });
    onward.on('response', (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    request.pipe(onward.on('error', () => response.destroy()));
  });
  const address = `https://localhost:${await listen(proxy)}/gate/`;
  const hook = `http://127.0.0.1:${await listen(receiver)}/`;
  await once(reserved.close(), 'close');
  await stage.serve({
    WRITEGATE_CONSOLE_URL: address,
    WRITEGATE_CONSOLE_LISTEN: `${port}`,
    WRITEGATE_WEBHOOK: hook,
  });

  const session = await stage.session('ask');
  const verifier = new (tool('standardwebhooks').Webhook)((await stage.run('token', 'webhook')).secret);
  async function hold(path) {
    const sent = session.send(path, { sum: 5 });
    const [request, response] = await once(receiver, 'request');
    const body = await text(request);
    response.end();
    assert.throws(() => verifier.verify(body.replace(path, '/other'), request.headers));
    return { sent, ...verifier.verify(body, request.headers) };
  }

  const first = await hold('/pay');
  assert.equal(first.link, `${address}#${first.write.id}`);
  const phone = await page.context().browser().newContext({ ignoreHTTPSErrors: true });
  phone.setDefaultTimeout(PATIENCE_MS);
  const tab = await phone.newPage();
  await tab.goto(first.link);
  await tab.getByLabel('token').fill((await stage.run('token', 'create', '--approver', 'ann')).token);
  await button(tab, 'Sign in').click();
  await button(tab, 'Approve').click();
  assert.equal((await first.sent).status, 200);
  await card(tab, /decided by\s*ann/).waitFor();
  await tab.close();

  // The next link needs no sign-in, until the approver is revoked.
  const [second, later] = [await hold('/refund'), await phone.newPage()];
  await later.goto(second.link);
  await reaches(later, '/refund', 'held');
  await stage.run('token', 'revoke', '--approver', 'ann');
  await later.getByText('The console is locked').waitFor();
  await stage.run('deny', second.write.id);
  await second.sent;
  assert.deepEqual(stage.paths(), ['/pay']);
  await phone.close();
  for (const server of [proxy, receiver]) server.close().closeAllConnections();
}
