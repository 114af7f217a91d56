// Makes the cases that come in many forms.
import { createHash } from 'node:crypto';
import {
  brief,
  each,
  expect,
  fine,
  frame,
  get,
  h2Page,
  head,
  isFine,
  ok,
  PAGE,
  pki,
  rawH2,
  rawSite,
  site,
  visit,
  words,
} from '../rig.mjs';

export const H1 = ['http', 'https'],
  ALL = [...H1, 'h2'];
export const chunked = (body, ...lines) =>
  head('HTTP/1.1 200 OK', 'Transfer-Encoding: chunked', ...lines) + body;
export const many = (count) => Array.from({ length: count }, (_, i) => `X-N${i}: ${i}`);
export const md5 = (...parts) => createHash('md5').update(parts.join(':')).digest('hex');
export const user = { httpCredentials: { username: 'ann', password: 'sesame' } };

/** An HTTP/1 answer, byte for byte, after which the site closes. */
export const answer = (name, report, bytes, holds = isFine) => ({
  name,
  report,
  run: (page) =>
    each(H1, async (kind) => {
      await visit(page, await rawSite(kind, (socket) => socket.end(bytes, 'latin1')));
      const got = await get(page, '/x');
      expect(
        holds(got),
        `${brief(got)}${isFine(got) ? ` ${JSON.stringify([got.statusText, got.headers])}` : ''}`,
      );
    }),
});

/** An answer with more bytes than it should have; the next read must still get its own. */
export const leftover = (name, report, bytes, status) => ({
  name,
  report,
  run: (page) =>
    each(H1, async (kind) => {
      await visit(
        page,
        await rawSite(kind, (socket, { path }) => socket.write(path === '/x' ? bytes : ok())),
      );
      const got = await get(page, '/x');
      expect(got.status === status, brief(got));
      await fine(page, '/next');
    }),
});

/** The site must get the URL as the browser spells it. */
export const address = (name, report, path) => ({
  name,
  report,
  run: (page) =>
    each(path.length > 6e4 ? H1 : ALL, async (kind) => {
      await visit(page, await site(kind, (req, res) => res.end(req.url)));
      const spelled = await page.evaluate(
        (path) => new URL(path, location).href.slice(location.origin.length),
        path,
      );
      const got = await get(page, path);
      expect(got.text === spelled, brief(got));
    }),
});

export const named = (name, report, host, where) => ({
  name,
  report,
  run: (page) =>
    each(['http', 'h2'], async (kind) => visit(page, await site(kind, undefined, { host, ...where }))),
});
export const secured = (name, report, certificate, options, host) => ({
  name,
  report,
  run: async (page) =>
    visit(page, await site('https', undefined, { host, tls: { ...pki()[certificate], ...options } })),
});
export const refused = (what, certificate, options, host) => ({
  name: `${what} is no success`,
  report: null,
  async run(page) {
    const origin = await site('https', undefined, { host, tls: { ...pki()[certificate], ...options } });
    expect(
      await visit(page, origin).then(
        () => false,
        () => true,
      ),
      'the page loaded',
    );
  },
});
export const framed = (name, report, reply) => ({
  name,
  report,
  run: async (page) => visit(page, await rawH2(reply)),
});
export const tls12 = (ciphers) => ({ maxVersion: 'TLSv1.2', ciphers });

export function ntlm() {
  const challenged = new WeakSet(),
    signedIn = new WeakSet();
  const challenge = Buffer.alloc(52);
  challenge.write('NTLMSSP\0\x02');
  challenge.writeUInt32LE(48, 16);
  challenge.writeUInt32LE(0x888205, 20);
  challenge.write('8 bytes!', 24);
  challenge.writeUInt16LE(4, 40);
  challenge.writeUInt16LE(4, 42);
  challenge.writeUInt32LE(48, 44);
  return (req, res) => {
    const step = Buffer.from(req.headers.authorization?.slice(5) ?? '', 'base64')[8];
    if (req.httpVersionMajor === 2 && step) return req.stream.on('error', () => {}).close(13);
    if (step === 3 && challenged.has(req.socket)) signedIn.add(req.socket);
    if (signedIn.has(req.socket)) return res.writeHead(200, { 'content-type': 'text/html' }).end(PAGE);
    if (step === 1) challenged.add(req.socket);
    res
      .writeHead(401, {
        'www-authenticate': step === 1 ? `NTLM ${challenge.toString('base64')}` : 'NTLM',
        'content-length': 2,
      })
      .end('no');
  };
}

/** The site closes a kept connection as the second request on it arrives. */
export const stale = (name, report, path, init, closing = '') => ({
  name,
  report,
  run: (page) =>
    each(H1, async (kind) => {
      await visit(
        page,
        await rawSite(kind, (socket, { nth }) => (nth > 1 ? socket.end(closing) : socket.write(ok()))),
      );
      for (let i = 0; i < 3; i++) await fine(page, path, init);
    }),
});

/** Of 30 requests under way, the site takes 20, and says by GOAWAY that it never saw the rest. */
export const recycled = (name, report, path, init) => ({
  name,
  report,
  async run(page) {
    let first;
    const waiting = [];
    await visit(
      page,
      await rawH2((socket, id, nth) => {
        first ??= socket;
        if (nth === 1 || socket !== first) return socket.write(h2Page(id));
        if (waiting.push(id) === 30)
          socket.write(
            Buffer.concat([
              frame(7, 0, 0, words(waiting[19], 0)),
              ...waiting.slice(0, 20).map((id) => h2Page(id)),
            ]),
          );
      }),
    );
    const statuses = await page.evaluate(
      ([path, init]) =>
        Promise.all(
          Array.from({ length: 30 }, (_, i) =>
            fetch(`${path}?${i}`, init).then(
              (res) => res.status,
              () => 0,
            ),
          ),
        ),
      [path, init],
    );
    expect(
      statuses.every((status) => status === 200),
      `${statuses.filter((status) => status !== 200).length} of 30 failed`,
    );
  },
});

export const early = (name, report, path) => ({
  name,
  report,
  run: (page) =>
    each(ALL, async (kind) => {
      await visit(
        page,
        await site(kind, (req, res) => {
          req.resume();
          res.writeHead(413).end('too big');
        }),
      );
      const got = await get(page, path, { method: 'POST', size: 4 << 20 });
      expect(got.status === 413 && got.text === 'too big', brief(got));
    }),
});
