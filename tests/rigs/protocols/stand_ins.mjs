// The least of each server that npm does not have: enough to answer its real client.
import { randomBytes } from 'node:crypto';
import { text as readText } from 'node:stream/consumers';

const END = '\x1e';
const json = (response, value) =>
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(value));

/** The replies that wait for each client's next poll. */
class Mailboxes {
  #boxes = new Map();

  open() {
    const id = randomBytes(16).toString('base64url');
    this.#boxes.set(id, { replies: [], wake() {}, polls: 0 });
    return id;
  }

  isFirstPoll = (id) => this.#boxes.get(id).polls++ === 0;

  sender = (id) => (reply) => {
    this.#boxes.get(id).replies.push(reply);
    this.#boxes.get(id).wake();
  };

  async take(id) {
    const box = this.#boxes.get(id);
    if (!box.replies.length) await new Promise((wake) => Object.assign(box, { wake }));
    return box.replies.splice(0);
  }
}

export function standIns(remove) {
  const run = (name, by) => (/list/i.test(name) ? 'notes' : remove(by));
  const mail = new Mailboxes();

  function signalr(text, send) {
    for (const record of text.split(END).filter(Boolean)) {
      const { protocol, target, invocationId, arguments: [by] = [] } = JSON.parse(record);
      if (protocol) send(`{}${END}`);
      if (target) send(JSON.stringify({ type: 3, invocationId, result: run(target, by) }) + END);
    }
  }

  function phoenix(text, send) {
    const [joinRef, ref, topic, event, { by }] = JSON.parse(text);
    const response = by ? run(event, by) : {};
    send(JSON.stringify([joinRef, ref, topic, 'phx_reply', { status: 'ok', response }]));
  }

  function cable(text, send) {
    const { command, identifier, data } = JSON.parse(text);
    if (command === 'subscribe') send(JSON.stringify({ identifier, type: 'confirm_subscription' }));
    if (command !== 'message') return;
    const { action, by } = JSON.parse(data);
    send(JSON.stringify({ identifier, message: { text: run(action, by) } }));
  }

  function ddp(text, send) {
    const { msg, id, method, params } = JSON.parse(text);
    if (msg === 'connect') send('{"msg":"connected","session":"s"}');
    if (msg === 'sub') send(JSON.stringify({ msg: 'ready', subs: [id] }));
    if (msg !== 'method') return;
    send(JSON.stringify({ msg: 'result', id, result: run(method, params[0]) }));
    send(JSON.stringify({ msg: 'updated', methods: [id] }));
  }

  const parameter = (request, name) => new URL(request.url, 'http://app').searchParams.get(name);
  const http = {
    async hub(request, response) {
      const id = parameter(request, 'id');
      if (!id) {
        const offer = (transport) => ({ transport, transferFormats: ['Text'] });
        const availableTransports = ['WebSockets', 'LongPolling'].map(offer);
        const ids = { connectionId: 'c', connectionToken: mail.open() };
        return json(response, { negotiateVersion: 1, ...ids, availableTransports });
      }
      if (request.method === 'POST') signalr(await readText(request), mail.sender(id));
      const waits = request.method === 'GET' && !mail.isFirstPoll(id);
      response.end(waits ? (await mail.take(id)).join('') : '');
    },

    async socket(request, response) {
      const token = parameter(request, 'token') ?? request.headers['x-phoenix-longpoll-token'];
      if (!token || token === 'null') return json(response, { status: 410, token: mail.open() });
      if (request.method === 'GET')
        return json(response, { status: 200, token, messages: await mail.take(token) });
      for (const line of (await readText(request)).split('\n')) phoenix(line, mail.sender(token));
      json(response, { status: 200 });
    },

    async twirp(request, response) {
      json(response, { text: run(request.url, JSON.parse(await readText(request)).text) });
    },

    async odata(request, response) {
      const body = await readText(request);
      const value = /delete/i.test(body) ? remove(/'(.+)'/.exec(body)[1]) : 'notes';
      if (body.startsWith('{'))
        return json(response, { responses: [{ id: '0', status: 200, body: { value } }] });
      const part = `HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n${JSON.stringify({ value })}`;
      response.writeHead(200, { 'content-type': 'multipart/mixed; boundary=b' });
      response.end(`--b\r\nContent-Type: application/http\r\n\r\n${part}\r\n--b--`);
    },
  };
  return { http, ddp, sockets: { hub: signalr, socket: phoenix, cable, websocket: ddp } };
}
