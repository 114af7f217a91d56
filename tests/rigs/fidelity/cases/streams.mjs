// Odd h2.
import http2 from 'node:http2';
import {
  brief,
  expect,
  fine,
  frame,
  get,
  h2Page,
  listen,
  PAGE,
  pki,
  rawH2,
  site,
  visit,
  words,
} from '../rig.mjs';
import { framed, recycled } from './kinds.mjs';

export const streams = [
  framed('h2: a plain answer', null, (socket, id) => socket.write(h2Page(id))),
  framed('h2: HTTP_1_1_REQUIRED on the stream', 'reqwest#1308', (socket, id) =>
    socket.write(frame(3, 0, id, words(13))),
  ),
  framed('h2: the first stream is refused', 'curl#804', (socket, id, nth) =>
    socket.write(nth === 1 ? frame(3, 0, id, words(7)) : h2Page(id)),
  ),
  framed('h2: Connection: keep-alive in an answer', 'h2#705', (socket, id) =>
    socket.write(h2Page(id, ['connection', 'keep-alive'])),
  ),
  framed('h2: Keep-Alive and Upgrade in an answer', null, (socket, id) =>
    socket.write(h2Page(id, ['keep-alive', 'timeout=5'], ['upgrade', 'h2'], ['proxy-connection', 'close'])),
  ),
  framed('h2: a Huffman-coded Connection across two frames', null, (socket, id) =>
    socket.write(
      Buffer.concat([
        frame(1, 0, id, '\x88\x5f\x09text/html\x40\x87\x21\xea\xa8'),
        frame(9, 4, id, '\xa4\x49\x8f\x57\x05close'),
        frame(0, 1, id, PAGE),
      ]),
    ),
  ),
  framed('h2: Content-Length is no number', null, (socket, id) =>
    socket.write(h2Page(id, ['content-length', '4x'])),
  ),
  framed('h2: HTTP_1_1_REQUIRED on the connection', null, (socket) =>
    socket.write(frame(7, 0, 0, words(0, 13))),
  ),
  framed('h2: spaces round a value', 'mitmproxy#4836', (socket, id) =>
    socket.write(h2Page(id, ['x-a', ' 1 '])),
  ),
  ...[
    ['large', '999'],
    ['small', '9'],
  ].map(([how, length]) => ({
    name: `h2: Content-Length is too ${how}`,
    report: null,
    async run(page) {
      await visit(
        page,
        await rawH2((socket, id, nth) =>
          socket.write(nth === 1 ? h2Page(id) : h2Page(id, ['content-length', length])),
        ),
      );
      const got = await get(page, '/x');
      expect(got.text === PAGE, brief(got));
    },
  })),
  framed('h2: a reset with no error after the answer', null, (socket, id) =>
    socket.write(Buffer.concat([h2Page(id), frame(3, 0, id, words(0))])),
  ),
  recycled('h2: GOAWAY amid 30 GETs', 'hyper#2500', '/x'),
  recycled('h2: GOAWAY amid 30 POSTs that read', 'cloudflared#1273', '/query', { method: 'POST', body: 'a' }),
  {
    name: 'h2: two streams at a time',
    report: null,
    async run(page) {
      await visit(
        page,
        await site('h2', (_, res) => setTimeout(() => res.end('fine'), 20), {
          tls: { settings: { maxConcurrentStreams: 2 } },
        }),
      );
      await Promise.all(Array.from({ length: 30 }, (_, i) => fine(page, `/x?${i}`)));
    },
  },
  {
    name: 'h2: a WebSocket by RFC 8441 only',
    report: 'mitmproxy#4607',
    async run(page) {
      const server = http2
        .createSecureServer({ ...pki().usual, settings: { enableConnectProtocol: true } })
        .on('stream', (stream, headers) => {
          stream.on('error', () => {}).respond({ ':status': 200, 'content-type': 'text/html' });
          if (headers[':protocol']) stream.write(Buffer.from('\x81\x04fine', 'latin1'));
          else stream.end(PAGE);
        });
      await visit(page, await listen(server));
      const said = await page.evaluate(
        () =>
          new Promise((done) => {
            Object.assign(new WebSocket(`wss://${location.host}/live`), {
              onmessage: (event) => done(event.data),
              onclose: (event) => done(`closed ${event.code}`),
            });
          }),
      );
      expect(said === 'fine', said);
    },
  },
];
