// Faults that other proxies have had.
import { X509Certificate } from 'node:crypto';
import { brief, each, expect, get, head, parentProxy, pki, rawSite, site, visit } from '../rig.mjs';
import { ALL, early, H1, ntlm, user } from './kinds.mjs';

export const logged = [
  {
    name: 'each host gets a serial number of its own',
    report: 'goproxy#311',
    async run(page) {
      const serials = [],
        cdp = await page.context().newCDPSession(page);
      await cdp.send('Network.enable');
      for (const certificate of ['usual', 'rsa', 'sha512']) {
        const origin = await site('https', undefined, { tls: pki()[certificate] });
        await visit(page, origin);
        const { tableNames } = await cdp.send('Network.getCertificate', { origin });
        serials.push(new X509Certificate(Buffer.from(tableNames[0], 'base64')).serialNumber);
      }
      expect(new Set(serials).size === 3, serials);
    },
  },
  {
    name: 'an IPv6 address through a parent proxy',
    report: 'mitmproxy#8326',
    context: { parent: true },
    async run(page) {
      const asked = await parentProxy();
      await each(ALL, async (kind) => {
        const origin = await site(kind, undefined, { address: '::1', host: '[::1]' });
        await visit(page, origin);
        expect(asked.includes(new URL(origin).host), asked);
      });
    },
  },
  early('413 before the upload ends, to a POST that reads', 'mitmproxy#6420', '/query'),
  early('413 before the upload ends, to a recorded write', 'mitmproxy#6420', '/upload'),
  {
    name: '413 before the upload ends, and the site reads no more',
    report: 'mitmproxy#6420',
    run: (page) =>
      each(H1, async (kind) => {
        await visit(
          page,
          await rawSite(kind, (socket) =>
            socket
              .pause()
              .write(`${head('HTTP/1.1 413 Too Big', 'Connection: close', 'Content-Length: 7')}too big`, () =>
                setTimeout(() => socket.destroy(), 1000),
              ),
          ),
        );
        const got = await get(page, '/upload', { method: 'POST', size: 16 << 20 });
        expect(got.status === 413 && got.text === 'too big', brief(got));
      }),
  },
  {
    name: 'NTLM stays on its connection',
    report: 'nginx-proxy#1053',
    context: user,
    run: (page) => each(ALL, async (kind) => visit(page, `${await site(kind, ntlm())}/in`)),
  },
  {
    name: 'NTLM with 12 reads at once',
    report: 'nginx-proxy#1053',
    context: user,
    run: (page) =>
      each(ALL, async (kind) => {
        await visit(page, `${await site(kind, ntlm())}/in`);
        const got = await Promise.all(Array.from({ length: 12 }, (_, i) => get(page, `/in?${i}`)));
        expect(
          got.every(({ status }) => status === 200),
          `${got.map(({ status }) => status ?? 'error')}`,
        );
      }),
  },
];
