// What a browser does by itself.
import { brief, closeOrigins, each, expect, fine, get, PAGE, site, visit } from '../rig.mjs';
import { ALL, md5, user } from './kinds.mjs';

export const features = [
  {
    name: 'Alt-Svc names h3',
    report: null,
    async run(page) {
      await visit(
        page,
        await site('h2', (req, res) =>
          res.writeHead(200, { 'alt-svc': `h3=":${req.socket.localPort}"` }).end('fine'),
        ),
      );
      for (let i = 0; i < 3; i++) await fine(page, `/x?${i}`);
    },
  },
  {
    name: 'seeking in media by Range',
    report: null,
    run: (page) =>
      each(ALL, async (kind) => {
        const wave = Buffer.alloc(44 + 24e6, 128),
          starts = [];
        wave.write(
          'RIFF....WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data',
          'latin1',
        );
        wave.writeUInt32LE(wave.length - 8, 4);
        wave.writeUInt32LE(24e6, 40);
        await visit(
          page,
          await site(kind, (req, res) => {
            const from = Number(req.headers.range.match(/\d+/)),
              to = Math.min(from + 2e5, wave.length);
            starts.push(from);
            res
              .writeHead(206, {
                'content-type': 'audio/wav',
                'content-range': `bytes ${from}-${to - 1}/${wave.length}`,
                'content-length': to - from,
              })
              .end(wave.subarray(from, to));
          }),
        );
        const at = await page.evaluate(
          () =>
            new Promise((done) => {
              const audio = new Audio('/a.wav');
              Object.assign(audio, {
                onloadedmetadata() {
                  audio.currentTime = 2500;
                },
                onseeked: () => done(audio.currentTime),
                onerror: () => done(audio.error.message),
              });
            }),
        );
        expect(at === 2500 && starts.some((from) => from > 19e6), [at, starts]);
      }),
  },
  {
    name: 'Basic sign-in',
    report: null,
    context: user,
    run: (page) =>
      each(ALL, async (kind) =>
        visit(
          page,
          `${await site(kind, (req, res) =>
            res
              .writeHead(req.headers.authorization === `Basic ${btoa('ann:sesame')}` ? 200 : 401, {
                'www-authenticate': 'Basic realm="r"',
              })
              .end(PAGE),
          )}/in`,
        ),
      ),
  },
  {
    name: 'Digest sign-in',
    report: null,
    context: user,
    run: (page) =>
      each(ALL, async (kind) =>
        visit(
          page,
          `${await site(kind, (req, res) =>
            res
              .writeHead(
                req.headers.authorization?.includes(md5(md5('ann:r:sesame'), 'n', md5('GET', req.url)))
                  ? 200
                  : 401,
                { 'www-authenticate': 'Digest realm="r", nonce="n"' },
              )
              .end(PAGE),
          )}/in?a=1`,
        ),
      ),
  },
  {
    name: 'a local page reads another local site',
    report: 'playwright#37861',
    async run(page) {
      const other = await site(
        'h2',
        (_, res) => res.writeHead(200, { 'access-control-allow-origin': '*' }).end('fine'),
        { host: '127.0.0.1' },
      );
      await visit(page, await site('h2'));
      await fine(page, `${other}/x`);
    },
  },
  {
    name: 'a page that counts as public may not read a local site',
    report: null,
    async run(page) {
      const other = await site(
        'h2',
        (_, res) => res.writeHead(200, { 'access-control-allow-origin': '*' }).end('fine'),
        { host: '127.0.0.1' },
      );
      await visit(
        page,
        `${await site('h2', (_, res) => res.writeHead(200, { 'content-security-policy': 'treat-as-public-address' }).end(PAGE))}/public`,
      );
      const got = await get(page, `${other}/x`);
      expect(got.error, brief(got));
    },
  },
  {
    name: 'a fetch from a site that is down is rejected',
    report: 'mitmproxy#4299',
    async run(page) {
      await visit(page, await site('h2'));
      closeOrigins();
      const got = await get(page, '/x');
      expect(got.error, brief(got));
    },
  },
];
