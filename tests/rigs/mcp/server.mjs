// An MCP server: `node server.mjs [--modern] [--http] [--sse] [--token TOKEN]`. It ends with its stdin.
// It speaks the revisions with `initialize`, or with --modern only 2026-07-28.
// In its working folder, `heard` gets each message as it was spelled, `broken` keeps it from starting,
// `late` holds its start up, and `status` holds the HTTP status that each tool call gets.
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Fault, methods } from './methods.mjs';

const MODERN = '2026-07-28';
const SUBSCRIPTION = 'io.modelcontextprotocol/subscriptionId';
const { values: options } = parseArgs({
  options: {
    modern: { type: 'boolean' },
    http: { type: 'boolean' },
    sse: { type: 'boolean' },
    token: { type: 'string' },
  },
});
const serverInfo = { name: 'fixture', version: '1' };
const about = {
  instructions: 'Mind the notes.',
  capabilities: {
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
    completions: {},
  },
};
const fresh = { ttlMs: 0, cacheScope: 'private' };

/** Where change notices go. */
const listeners = new Set();
/** What the server has asked of its client, by id. */
const questions = new Map();

const legacy = {
  initialize: ({ protocolVersion }) => ({
    ...about,
    serverInfo,
    protocolVersion: protocolVersion < MODERN ? protocolVersion : '2025-11-25',
  }),
  ping: () => ({}),
  'resources/subscribe': () => ({}),
  'resources/unsubscribe': () => ({}),
};

const modern = {
  'server/discover': () => ({
    ...about,
    supportedVersions: [MODERN],
    _meta: { 'io.modelcontextprotocol/serverInfo': serverInfo },
  }),
  'subscriptions/listen': ({ notifications }, { id, notify }) => {
    const tagged = (method, params) => notify(method, { ...params, _meta: { [SUBSCRIPTION]: id } });
    tagged('notifications/subscriptions/acknowledged', { notifications });
    listeners.add((method, params) => {
      const [, list, change] = method.split('/');
      const { resourceSubscriptions: uris = [], [`${list}ListChanged`]: wantsList } = notifications;
      if (change === 'updated' ? uris.includes(params.uri) : wantsList) tagged(method, params);
    });
    return new Promise(() => {});
  },
};

const notifier = (send) => (method, params) => send({ method, params });

async function answer({ id, method, params = {} }, send) {
  const handler = { ...methods, ...(options.modern ? modern : legacy) }[method];
  if (!handler) throw new Fault(-32601, `no method ${method}`);
  if (options.modern && params._meta?.['io.modelcontextprotocol/protocolVersion'] !== MODERN) {
    throw new Fault(-32602, 'no protocol version');
  }
  const result = await handler(params, {
    id,
    notify: notifier(send),
    announce(method, params) {
      for (const listener of listeners) listener(method, params);
    },
    ask: (method, params) =>
      new Promise((resolve) => {
        const id = randomUUID();
        questions.set(id, resolve);
        send({ id, method, params });
      }),
  });
  if (!options.modern) return result;
  return { resultType: 'complete', ...(/(list|read|discover)$/.test(method) && fresh), ...result };
}

async function hear(line, send) {
  appendFileSync('heard', `${line}\n`);
  const message = JSON.parse(line);
  const { id, method } = message;
  if (!method) return questions.get(id)?.(message);
  if (id === undefined) return;
  try {
    send({ id, result: await answer(message, send) });
  } catch ({ code, message }) {
    send({ id, error: { code, message } });
  }
}

const spell = (message) => JSON.stringify({ jsonrpc: '2.0', ...message });
const sessions = new Set();
/** In HTTP+SSE, it takes every message for the client. */
let oneStream;

async function serve(request, response) {
  const send = (message) => response.write(`data: ${spell(message)}\n\n`);
  const stream = () => response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  const end = (status) => response.writeHead(status).end();
  appendFileSync('headers', `${JSON.stringify(request.headers)}\n`);
  if (options.token && request.headers.authorization !== `Bearer ${options.token}`) return end(401);
  if (options.sse) {
    if (request.url === '/messages') return end(202) && hear(await text(request), oneStream);
    if (request.method !== 'GET') return end(405);
    stream();
    oneStream = send;
    listeners.add(notifier(send));
    return response.write('event: endpoint\ndata: /messages\n\n');
  }
  const session = request.headers['mcp-session-id'];
  if (existsSync('forget')) {
    sessions.clear();
    rmSync('forget');
  }
  if (session && !sessions.has(session)) return end(404);
  if (request.method === 'GET' && session) {
    listeners.add(notifier(send));
    return stream();
  }
  if (request.method !== 'POST') return end(405);

  const line = await text(request);
  const { id, method, params } = JSON.parse(line);
  if (method === 'tools/call' && existsSync('status')) return end(Number(readFileSync('status', 'utf8')));
  if (options.modern && params?.name === 'regional' && !request.headers['mcp-param-region']) {
    return response.writeHead(400).end(spell({ id, error: { code: -32020, message: 'no region' } }));
  }
  if (!options.modern && method === 'initialize') {
    const made = randomUUID();
    sessions.add(made);
    response.setHeader('mcp-session-id', made);
  } else if (!options.modern && !session) {
    return end(400);
  }
  if (id !== undefined && method) stream();
  else response.statusCode = 202;
  // In 2026-07-28, to hang up is to cancel.
  response.on('close', () => {
    if (!options.modern || response.writableEnded) return;
    hear(spell({ method: 'notifications/cancelled', params: { requestId: id } }), send);
  });
  await hear(line, send);
  response.end();
}

if (existsSync('broken')) process.exit(1);
while (existsSync('late')) await sleep(10);
const input = createInterface({ input: process.stdin }).on('close', () => process.exit(0));
if (options.http) {
  const server = createServer(serve).listen(0, '127.0.0.1', () => {
    console.log(`http://127.0.0.1:${server.address().port}/mcp`);
  });
} else {
  const send = (message) => process.stdout.write(`${spell(message)}\n`);
  if (!options.modern) listeners.add(notifier(send));
  input.on('line', (line) => hear(line, send));
}
