// Odd HTTP/1 answers.
import { brief, each, expect, get, head, isFine, ok, rawSite, site, visit } from '../rig.mjs';
import { answer, chunked, H1, leftover, many, stale } from './kinds.mjs';

export const answers = [
  answer('bare LF in the head', null, 'HTTP/1.1 200 OK\nContent-Length: 4\n\nfine'),
  answer('a space in a header name', 'attohttpc#92', ok('Script Notice: oops')),
  answer(
    'a space before the colon',
    'Internet.nl#1374',
    ok('X-A : 1'),
    (got) => isFine(got) && got.headers['x-a'] === '1',
  ),
  answer('a header line with no colon', null, ok('just words')),
  answer(
    'a folded header',
    null,
    ok('X-A: 1', '\t2'),
    (got) => isFine(got) && /^1\s+2$/.test(got.headers['x-a']),
  ),
  answer('a control byte in a cookie', 'hyper#2879', ok('Set-Cookie: a=b\x01c')),
  answer(
    'Latin-1 in a header and in the reason',
    null,
    `${head('HTTP/1.1 200 Tr\xe8s bien', 'X-A: caf\xe9', 'Content-Length: 4')}fine`,
    (got) => isFine(got) && got.headers['x-a'] === 'caf\xe9',
  ),
  answer('Content-Length twice, the same', null, ok('Content-Length: 4')),
  answer(
    'Content-Length twice, in conflict, is no success',
    null,
    ok('Content-Length: 2'),
    (got) => got.status !== 200,
  ),
  answer(
    'Content-Length is no number',
    'hyper#2569',
    `${head('HTTP/1.1 200 OK', 'Content-Length: 4x', 'Connection: close')}fine`,
  ),
  answer(
    'Content-Length beside chunks',
    'mitmproxy#4799',
    chunked('4\r\nfine\r\n0\r\n\r\n', 'Content-Length: 99'),
  ),
  answer(
    'chunked is declared twice',
    'mitmproxy#5423',
    chunked('4\r\nfine\r\n0\r\n\r\n', 'Transfer-Encoding: chunked'),
  ),
  answer('spaces after a chunk size', 'attohttpc#91', chunked('4  \r\nfine\r\n0\r\n\r\n')),
  answer('bare LF in chunks', null, chunked('4\nfine\n0\n\n')),
  answer('Transfer-Encoding: identity', null, ok('Transfer-Encoding: identity')),
  answer('150 headers', 'reqwest#3065', ok(...many(150))),
  answer('300 headers', 'hyper#3283', ok(...many(300))),
  answer('2,000 headers', null, ok(...many(2000))),
  answer('a negative Content-Length', null, `${head('HTTP/1.1 200 OK', 'Content-Length: -1')}fine`),
  answer('an empty Content-Length', null, `${head('HTTP/1.1 200 OK', 'Content-Length:')}fine`),
  answer(
    'a Content-Length of 30 digits',
    null,
    `${head('HTTP/1.1 200 OK', `Content-Length: ${'9'.repeat(30)}`)}fine`,
  ),
  answer(
    'chunked is declared in HTTP/1.0',
    null,
    `${head('HTTP/1.0 200 OK', 'Transfer-Encoding: chunked')}fine`,
  ),
  answer(
    'chunked is not the last coding',
    null,
    chunked('4\r\nfine\r\n0\r\n\r\n', 'Transfer-Encoding: identity'),
  ),
  answer('a malformed trailer', null, chunked('4\r\nfine\r\n0\r\nbad trailer\r\n\r\n')),
  answer('a status line in lower case', null, ok().replace('HTTP', 'http')),
  answer('a status line with no version', null, ok().replace('/1.1', '')),
  answer('a status line with no status', null, ok().replace(' 200 OK', '')),
  answer('a reason with no space before it', null, ok().replace(' OK', 'OK')),
  answer('a byte order mark before the status line', null, `\xef\xbb\xbf${ok()}`),
  answer(
    'a bare CR between headers',
    null,
    ok('X-A: 1\rX-B: 2'),
    (got) => isFine(got) && got.headers['x-b'] === '2',
  ),
  answer('205 with no length', null, head('HTTP/1.1 205 Reset Content'), (got) => got.status === 205),
  answer('a NUL in a header is no success', null, ok('X-A: a\0b'), (got) => got.status !== 200),
  answer('a body that is cut short is no success', null, ok().slice(0, -1), (got) => got.error),
  {
    name: 'a head that is ended by closing',
    report: null,
    async run(page) {
      await visit(page, await rawSite('http', (socket) => socket.end('HTTP/1.0 202 Accepted\r\nX-A: 1\r\n')));
      const got = await get(page, '/x');
      expect(got.status === 202, brief(got));
    },
  },
  answer('a header of 40 KB', null, ok(`X-A: ${'a'.repeat(40e3)}`)),
  answer('a header of 200 KB', null, ok(`X-A: ${'a'.repeat(200e3)}`)),
  answer('no reason phrase', 'httparse#29', ok().replace(' OK', '')),
  answer('two spaces in the status line', 'httparse#110', ok().replace(' 200', '  200')),
  answer('HTTP/2.0 in a status line', null, ok().replace('1.1', '2.0')),
  answer('a blank line before the status line', null, `\r\n${ok()}`),
  answer('status 999', null, ok().replace('200', '999'), (got) => got.status === 999),
  answer(
    'the page sees the reason phrase',
    null,
    ok().replace('OK', 'All Good'),
    (got) => got.statusText === 'All Good',
  ),
  answer('HTTP/1.0, ended by closing', null, `${head('HTTP/1.0 200 OK')}fine`),
  answer(
    '100 and 102 before the answer',
    null,
    head('HTTP/1.1 100 Continue') + head('HTTP/1.1 102 Processing') + ok(),
  ),
  leftover('204 with a body', null, `${head('HTTP/1.1 204 No Content', 'Content-Length: 4')}junk`, 204),
  leftover('304 with a body', null, `${head('HTTP/1.1 304 Not Modified', 'Content-Length: 4')}junk`, 304),
  leftover('junk after the body', null, `${ok()}junk`, 200),
  stale('a kept connection is closed under a GET', 'hyper#2136', '/x'),
  stale('a kept connection is closed under a POST that reads', 'hyper#2136', '/query', { method: 'POST' }),
  stale(
    'a kept connection answers 408',
    null,
    '/x',
    {},
    head('HTTP/1.1 408 Request Timeout', 'Connection: close', 'Content-Length: 0'),
  ),
  {
    name: 'a header keeps the case that the page gave it',
    report: 'mitmproxy#1214',
    run: (page) =>
      each(H1, async (kind) => {
        await visit(
          page,
          await site(kind, (req, res) => res.end(req.rawHeaders.find((name) => /^x-mytoken$/i.test(name)))),
        );
        const got = await get(page, '/x', { headers: { 'X-myToken': '1' } });
        expect(got.text === 'X-myToken', brief(got));
      }),
  },
  {
    name: 'an HTTP/1 site gets the head that the browser wrote',
    report: null,
    async run(page) {
      await visit(
        page,
        await site('https', (req, res) => res.end(req.rawHeaders.filter((_, i) => i % 2 === 0).join())),
      );
      const { text } = await get(page, '/x');
      expect(/^Host,Connection,.*sec-ch-ua,/.test(text) && !/priority/i.test(text), text);
    },
  },
  {
    name: 'a small site that takes 10 connections at most',
    report: null,
    run: (page) =>
      each(H1, async (kind) => {
        let busy = 0,
          most = 0;
        await visit(
          page,
          await site(kind, (_, res) => {
            most = Math.max(most, ++busy);
            res.statusCode = busy > 10 ? 503 : 200;
            setTimeout(() => {
              busy--;
              res.end();
            }, 1000);
          }),
        );
        const statuses = await page.evaluate(() =>
          Promise.all(Array.from({ length: 40 }, (_, i) => fetch(`/x?${i}`).then((res) => res.status))),
        );
        expect(
          most <= 10,
          `${most} at once, ${statuses.filter((status) => status === 503).length} of 40 got 503`,
        );
      }),
  },
];
