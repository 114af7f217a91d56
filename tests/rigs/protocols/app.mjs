// node app.mjs DIR: a server for each protocol, and a page that has each one's real client.
// Prints a free port of 127.0.0.1, and serves there until stdin closes.
// A read gives "notes". A write gives "removed", and adds its client's name to DIR/removed.json.
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { notesService } from './service.mjs';
import { standIns } from './stand_ins.mjs';

const packages = new URL('../../../.tools/npm/protocols/', import.meta.url);
const tool = createRequire(packages);

const removed = [];
const save = () => writeFileSync(join(process.argv[2], 'removed.json'), JSON.stringify(removed));
function remove(by) {
  removed.push(by);
  save();
  return 'removed';
}
mkdirSync(process.argv[2]);
save();

const { router, procedure } = tool('@trpc/server').initTRPC.create();
const takesText = procedure.input(String);
const trpc = router({
  note: { list: takesText.query(() => 'notes'), remove: takesText.mutation(({ input }) => remove(input)) },
});

const connect = tool('@connectrpc/connect-node').connectNodeAdapter({
  routes: (routes) =>
    routes.service(notesService(tool('@bufbuild/protobuf'), tool('@bufbuild/protobuf/wkt')), {
      list: () => ({ text: 'notes' }),
      remove: ({ text }) => ({ text: remove(text) }),
      async *purge({ text }) {
        yield { text: remove(text) };
      },
    }),
});

const { outputFiles } = await tool('esbuild').build({
  entryPoints: [fileURLToPath(new URL('page.mjs', import.meta.url))],
  nodePaths: [fileURLToPath(new URL('node_modules', packages))],
  define: { global: 'globalThis' },
  bundle: true,
  write: false,
});
const file = (type, body) => (_, response) => response.writeHead(200, { 'content-type': type }).end(body);

const others = standIns(remove);
const sockjs = tool('sockjs').createServer({ prefix: '/sockjs', log() {} });
sockjs.on('connection', (link) => link.on('data', (text) => others.ddp(text, (reply) => link.write(reply))));
const toSockjs = sockjs.middleware();

const routes = {
  '': file('text/html', '<!doctype html><link rel="icon" href="data:,"><script src="/page.js"></script>'),
  'page.js': file('text/javascript', outputFiles[0].contents),
  trpc: tool('@trpc/server/adapters/standalone').createHTTPHandler({
    router: trpc,
    basePath: '/trpc/',
    allowMethodOverride: true,
  }),
  'notes.v1.Notes': connect,
  sockjs: toSockjs,
  ...others.http,
};
const first = (request) => request.url.split(/[/?]/)[1];
const server = createServer((request, response) =>
  (routes[first(request)] ?? file('text/plain', ''))(request, response),
);

const { WebSocketServer } = tool('ws');
const [trpcSockets, otherSockets] = [0, 1].map(() => new WebSocketServer({ noServer: true }));
tool('@trpc/server/adapters/ws').applyWSSHandler({ wss: trpcSockets, router: trpc });
otherSockets.on('connection', (socket, request) => {
  const [answer, send] = [others.sockets[first(request)], (reply) => socket.send(reply)];
  if (first(request) === 'cable') send('{"type":"welcome"}');
  socket.on('message', (data) => answer(String(data), send));
});
server.on('upgrade', (request, socket, head) => {
  if (first(request) === 'sockjs') return toSockjs(request, socket, head);
  const sockets = first(request) === 'trpc' ? trpcSockets : otherSockets;
  sockets.handleUpgrade(request, socket, head, (opened) => sockets.emit('connection', opened, request));
});

server.listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.on('end', () => process.exit()).resume();
