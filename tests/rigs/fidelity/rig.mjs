// Odd origins on loopback, and two browsers to visit them: one direct, one behind the gate.
import { execFileSync, spawn } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { tool } from '../lib/tools.mjs';

const { chromium } = tool('playwright-core');

const firstPort = Number(process.env.CASES_PORT ?? 24300);
const ports = {
  gate: firstPort,
  gateWithParent: firstPort + 1,
  parent: firstPort + 2,
  issuer: firstPort + 3,
};
export const oddHosts = [
  'under_score.site.localhost',
  'dash-.site.localhost',
  '-dash.site.localhost',
  'xn--bcher-kva.site.localhost',
];
export const PAGE = '<!doctype html><title>site</title><link rel=icon href="data:,"><p>fine';
let scratch;
let made;
let turn = 0;
let hosts = 0;
export function dir() {
  scratch ??= mkdtempSync(join(tmpdir(), 'cases-'));
  return scratch;
}

/** Certificates by name, each as {key, cert}. Both browsers' users trust `roots`. */
export function pki() {
  if (made) return made;
  const ssl = (...args) => execFileSync('openssl', args, { cwd: dir(), stdio: 'pipe' });
  const read = (name) => readFileSync(join(dir(), name), 'utf8');
  const names = `subjectAltName=DNS:*.site.localhost,DNS:localhost,${oddHosts.map((h) => `DNS:${h}`)},IP:127.0.0.1,IP:::1`;
  const leaf = [names, 'basicConstraints=CA:FALSE', 'extendedKeyUsage=serverAuth'];
  const ca = ['basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign'];
  made = {};
  function issue(name, by, extensions, { key = 'P-256', digest = 'sha256', chain = [], days = 2 } = {}) {
    const kind = key.startsWith('rsa') ? [key] : ['ec', '-pkeyopt', `ec_paramgen_curve:${key}`];
    ssl(
      'req',
      '-new',
      '-newkey',
      ...kind,
      '-nodes',
      '-subj',
      `/CN=${name}`,
      '-keyout',
      `${name}.key`,
      '-out',
      `${name}.csr`,
    );
    writeFileSync(join(dir(), `${name}.ext`), extensions.join('\n'));
    ssl(
      'x509',
      '-req',
      '-in',
      `${name}.csr`,
      '-days',
      `${days}`,
      `-${digest}`,
      '-out',
      `${name}.pem`,
      ...(by ? ['-CA', `${by}.pem`, '-CAkey', `${by}.key`] : ['-key', `${name}.key`]),
      ...(extensions.length ? ['-extfile', `${name}.ext`] : []),
    );
    made[name] = { key: read(`${name}.key`), cert: [name, ...chain].map((n) => read(`${n}.pem`)).join('') };
  }
  issue('root', null, ca);
  issue('middle', 'root', ca);
  issue('fetched', 'root', ca);
  issue('stray', null, ca, { days: -1 });
  issue('oldRoot', null, []);
  issue('bigRoot', null, ca, { key: 'P-521', digest: 'sha512' });
  issue('usual', 'root', leaf);
  issue('rsa', 'root', leaf, { key: 'rsa:2048' });
  issue('rsa1024', 'root', leaf, { key: 'rsa:1024' });
  issue('p521', 'root', leaf, { key: 'P-521' });
  issue('sha512', 'root', leaf, { digest: 'sha512' });
  issue('underBigRoot', 'bigRoot', leaf, { digest: 'sha512' });
  issue('underOldRoot', 'oldRoot', leaf);
  issue('localhost', 'root', []);
  issue('expired', 'root', leaf, { days: -1 });
  issue('jumbled', 'middle', leaf, { chain: ['stray', 'root', 'middle'] });
  issue('lonely', 'fetched', [
    ...leaf,
    `authorityInfoAccess=caIssuers;URI:http://127.0.0.1:${ports.issuer}/issuer.cer`,
  ]);
  issue('selfCa', null, [names, 'basicConstraints=critical,CA:TRUE']);
  issue('selfLeaf', null, leaf);
  issue('leafCa', 'root', [names, 'basicConstraints=CA:TRUE']);
  issue('smallRoot', null, ca, { key: 'rsa:1024' });
  issue('underSmallRoot', 'smallRoot', leaf);
  issue('sha1', 'root', leaf, { digest: 'sha1' });
  issue('forClients', 'root', [names, 'extendedKeyUsage=clientAuth']);
  issue('underLeaf', 'selfLeaf', leaf);
  issue('underNoCa', 'usual', leaf, { chain: ['usual'] });
  issue('untrusted', null, leaf);
  issue('partial', 'root', ['subjectAltName=DNS:h*.site.localhost,DNS:*.localhost']);
  issue('fenced', 'root', [...ca, 'nameConstraints=critical,permitted;DNS:elsewhere.localhost']);
  issue('overTheFence', 'fenced', leaf, { chain: ['fenced'] });
  issue('bundled', 'root', ca);
  issue('lonelyToo', 'bundled', [
    ...leaf,
    `authorityInfoAccess=caIssuers;URI:http://127.0.0.1:${ports.issuer}/issuer.p7c`,
  ]);
  ssl('crl2pkcs7', '-nocrl', '-certfile', 'bundled.pem', '-outform', 'DER', '-out', 'issuer.p7c');
  made.roots = {
    smallRoot: 'C,,',
    root: 'C,,',
    oldRoot: 'C,,',
    bigRoot: 'C,,',
    selfCa: 'C,,',
    selfLeaf: 'P,,',
  };
  return made;
}

const open = new Set();
/** Listens until the case ends. Each origin has a new name, so that no connection is carried over. */
export async function listen(
  server,
  { address = '127.0.0.1', host = `h${++hosts}.site.localhost`, port = firstPort + 10 + (turn++ % 90) } = {},
) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {}))).on('sessionError', () => {});
  await once(server.listen(port, address), 'listening');
  open.add(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${server instanceof tls.Server ? 'https' : 'http'}://${host}:${port}`;
}
export function closeOrigins() {
  for (const close of open) close();
  open.clear();
}

/** A well-behaved origin. `kind` is http, https (HTTP/1.1 only) or h2. `/` is always a page. */
export function site(kind, handle = (_, res) => res.end('fine'), { tls: own, ...where } = {}) {
  const serve = (req, res) =>
    req.url === '/' ? res.writeHead(200, { 'content-type': 'text/html' }).end(PAGE) : handle(req, res);
  const options = { ...pki().usual, maxHeaderSize: 1 << 20, ...own };
  const server =
    kind === 'http'
      ? http.createServer(options, serve)
      : kind === 'https'
        ? https.createServer(options, serve)
        : http2.createSecureServer({ allowHTTP1: true, ...options }, serve);
  return listen(server, where);
}

export const head = (...lines) => `${lines.join('\r\n')}\r\n\r\n`;
export const ok = (...lines) => `${head('HTTP/1.1 200 OK', ...lines, 'Content-Length: 4')}fine`;

/** An HTTP/1 origin that writes bytes. `answer(socket, request)` gets every request but that for `/`. */
export function rawSite(kind, answer, options = {}) {
  function serve(socket) {
    let text = '',
      count = 0;
    socket
      .on('error', () => {})
      .on('data', (data) => {
        text += data.toString('latin1');
        while (text.includes('\r\n\r\n')) {
          const end = text.indexOf('\r\n\r\n');
          const request = { head: text.slice(0, end), path: text.split(' ')[1], nth: ++count };
          text = text.slice(end + 4);
          if (request.path === '/')
            socket.end(
              head(
                'HTTP/1.1 200 OK',
                'Content-Type: text/html',
                'Connection: close',
                `Content-Length: ${PAGE.length}`,
              ) + PAGE,
            );
          else answer(socket, request);
        }
      });
  }
  return listen(
    kind === 'http' ? net.createServer(serve) : tls.createServer({ ...pki().usual, ...options }, serve),
  );
}

export function frame(type, flags, id, payload = '') {
  const body = Buffer.from(payload, 'latin1'),
    start = Buffer.alloc(9);
  start.writeUIntBE(body.length, 0, 3);
  start[3] = type;
  start[4] = flags;
  start.writeUInt32BE(id, 5);
  return Buffer.concat([start, body]);
}
export const words = (...numbers) => Buffer.from(new Uint32Array(numbers).buffer).swap32();
const short = (text) => String.fromCharCode(text.length) + text;
export const h2Head = (id, fields, flags = 4) =>
  frame(1, flags, id, fields.map(([name, value]) => `\0${short(name)}${short(value)}`).join(''));
export const h2Page = (id, ...fields) =>
  Buffer.concat([
    h2Head(id, [[':status', '200'], ['content-type', 'text/html'], ...fields]),
    frame(0, 1, id, PAGE),
  ]);

/** The whole frames from `start` on. */
export function* framesOf(bytes, start) {
  for (let at = start; bytes.length >= at + 9; ) {
    const end = at + 9 + bytes.readUIntBE(at, 3);
    if (bytes.length < end) return;
    yield {
      type: bytes[at + 3],
      flags: bytes[at + 4],
      id: bytes.readUInt32BE(at + 5),
      body: bytes.subarray(at + 9, end),
      end,
    };
    at = end;
  }
}

/** An h2 origin that writes frames: `answer(socket, id, nth)` gets each request. HTTP/1.1 gets the page. */
export function rawH2(answer) {
  let count = 0;
  return listen(
    tls.createServer({ ...pki().usual, ALPNProtocols: ['h2', 'http/1.1'] }, (socket) => {
      socket.on('error', () => {});
      if (socket.alpnProtocol !== 'h2')
        return socket.once('data', () =>
          socket.end(
            head('HTTP/1.1 200 OK', 'Content-Type: text/html', `Content-Length: ${PAGE.length}`) + PAGE,
          ),
        );
      let bytes = Buffer.alloc(0),
        at = 24;
      socket.write(frame(4, 0, 0));
      socket.on('data', (data) => {
        bytes = Buffer.concat([bytes, data]);
        for (const { type, flags, id, end } of framesOf(bytes, at)) {
          at = end;
          if (type === 4 && !flags) socket.write(frame(4, 1, 0));
          if (type === 1) answer(socket, id, ++count);
        }
      });
    }),
  );
}

export function expect(holds, seen) {
  if (!holds) throw new Error(typeof seen === 'string' ? seen : JSON.stringify(seen));
}

/** Opens a page, which must be the site's own. */
export async function visit(page, url) {
  // After a failure Chromium opens its error page, which would cut the next visit short.
  const response = await page.goto(url, { timeout: 20e3 }).catch(async (error) => {
    await page.waitForURL(/^chrome-error:/, { timeout: 3000 }).catch(() => {});
    await sleep(500);
    throw error;
  });
  const text = await page.evaluate(() => document.body.textContent);
  expect(response.status() === 200 && text.trim() === 'fine', `${response.status()} ${text}`);
}

/** A fetch by the page, as {status, statusText, text, headers} or {error}. */
export const get = (page, url, init = {}) =>
  page.evaluate(
    async ([url, init]) => {
      try {
        const body = init.size ? new Uint8Array(init.size) : init.body;
        const res = await fetch(url, { signal: AbortSignal.timeout(20e3), ...init, body });
        const text = await res.text();
        return {
          status: res.status,
          statusText: res.statusText,
          text,
          headers: Object.fromEntries(res.headers),
        };
      } catch (error) {
        return { error: String(error) };
      }
    },
    [url, init],
  );
export const brief = (got) =>
  got.error ??
  `${got.status} ${got.text.match(/"message":"(.*?)","/)?.[1] ?? JSON.stringify(got.text.slice(0, 60))}`;
export const isFine = (got) => got.status === 200 && got.text === 'fine';
export async function fine(page, url, init) {
  const got = await get(page, url, init);
  expect(isFine(got), brief(got));
  return got;
}

/** Runs `attempt` for each kind of origin, and fails with those that failed. */
export async function each(kinds, attempt) {
  const failed = [];
  for (const kind of kinds)
    await attempt(kind).catch((error) => failed.push([kind, error.message.split('\n')[0]]));
  expect(!failed.length, `[${failed.map(([kind]) => kind)}] ${failed[0]?.[1]}`);
}

/** A parent proxy for this run's own origins, which is strict about brackets. */
export function parentProxy() {
  const asked = [];
  const own = (authority) => {
    asked.push(authority);
    const port = Number(authority.match(/^\[::1\]:(\d+)$/)?.[1]);
    return port >= firstPort + 10 && port < firstPort + 100 && port;
  };
  const server = http
    .createServer((req, res) => {
      const [, authority = '', path] = req.url.match(/^http:\/\/([^/]+)(.*)/) ?? [],
        port = own(authority);
      if (!port) return res.writeHead(400).end();
      http
        .get({ host: '::1', port, path }, (got) => got.pipe(res.writeHead(got.statusCode, got.headers)))
        .on('error', () => res.destroy());
    })
    .on('connect', (req, socket) => {
      const port = own(req.url);
      if (!port) return socket.end(head('HTTP/1.1 400 Bad Request'));
      const far = net
        .connect(port, '::1', () => {
          socket.write(head('HTTP/1.1 200 OK'));
          socket.pipe(far).pipe(socket);
        })
        .on('error', () => socket.destroy());
    });
  return listen(server, { port: ports.parent }).then(() => asked);
}
export const issuerSite = () =>
  listen(
    http.createServer((req, res) =>
      res.end(
        req.url.endsWith('.p7c')
          ? readFileSync(join(dir(), 'issuer.p7c'))
          : new X509Certificate(pki().fetched.cert).raw,
      ),
    ),
    { port: ports.issuer },
  );

/** A Chromium with no gate. It checks certificates itself, against a store that holds the roots. */
export async function direct() {
  const store = join(dir(), 'user/.pki/nssdb');
  mkdirSync(store, { recursive: true });
  const certutil = (...args) => execFileSync('certutil', ['-d', `sql:${store}`, ...args]);
  certutil('-N', '--empty-password');
  for (const [name, trust] of Object.entries(pki().roots))
    certutil('-A', '-n', name, '-t', trust, '-i', join(dir(), `${name}.pem`));
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    env: { PATH: process.env.PATH, HOME: join(dir(), 'user') },
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE localhost, EXCLUDE 127.0.0.1',
    ],
  });
  const proxy = { server: `http://127.0.0.1:${ports.parent}`, bypass: '<-loopback>' };
  return {
    context: ({ parent, ...options } = {}) => browser.newContext({ ...options, ...(parent && { proxy }) }),
    close: () => browser.close(),
  };
}

const POLICY = `allowed_hosts = ["127.0.0.1", "localhost", "*.localhost", "::1"]
[[reads]]\nhost = "*.localhost"\npath = "/query"
[[sign_in]]\nhost = "*.localhost"\npath = "/upload"
[[sockets]]\nhost = "*.localhost"\npath = "/live"\nprotocol = "unguarded"\n`;

/** Starts `writegate run` with these further arguments. */
export function run(words, env = {}, port = ports.gate) {
  const base = join(dir(), `run-${port}`);
  writeFileSync(`${base}.toml`, POLICY);
  writeFileSync(
    `${base}.pem`,
    Object.keys(pki().roots)
      .map((name) => pki()[name].cert)
      .join(''),
  );
  return spawn(
    resolve(process.env.WRITEGATE_BIN ?? 'target/release/writegate'),
    [
      'run',
      '--keep-going',
      '--port',
      `${port}`,
      '--policy',
      `${base}.toml`,
      '--report',
      `${base}.json`,
      ...words,
    ],
    {
      stdio: ['ignore', 'ignore', 'pipe'],
      env: {
        ...process.env,
        WRITEGATE_HOME: join(dir(), 'home'),
        WRITEGATE_UPSTREAM_CA: `${base}.pem`,
        ...env,
      },
    },
  );
}

async function rehearsal(port, env) {
  const base = join(dir(), `run-${port}`);
  const wait =
    'echo "$WRITEGATE_CDP_URL" > "$0.tmp"; mv "$0.tmp" "$0"; while [ -e "$0" ]; do sleep 0.2; done';
  const child = run(['--headless', '--', 'sh', '-c', wait, base], env, port);
  let said = '';
  child.stderr.on('data', (data) => {
    said += data;
  });
  const ended = once(child, 'exit');
  while (!existsSync(base)) {
    expect(child.exitCode === null, `the gate did not start: ${said}`);
    await sleep(50);
  }
  const browser = await chromium.connectOverCDP(readFileSync(base, 'utf8').trim());
  return {
    browser,
    close: async () => {
      await browser.close();
      rmSync(base);
      await ended;
    },
  };
}

/** The Chromium of a rehearsal. */
export async function gated() {
  const main = await rehearsal(ports.gate);
  let second;
  async function context({ parent, ...options } = {}) {
    if (parent)
      second ??= await rehearsal(ports.gateWithParent, {
        WRITEGATE_UPSTREAM_PROXY: `http://127.0.0.1:${ports.parent}`,
        WRITEGATE_UPSTREAM_BYPASS: '<-loopback>',
      });
    return (parent ? second : main).browser.newContext(options);
  }
  return { context, close: () => Promise.all([main.close(), second?.close()]) };
}
export function cleanUp() {
  if (scratch) rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
