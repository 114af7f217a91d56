// The real clients. Each of `clients` connects, and gives `call(verb, by)` for the verbs `list` and `remove`.
import * as protobuf from '@bufbuild/protobuf';
import * as wkt from '@bufbuild/protobuf/wkt';
import { createClient } from '@connectrpc/connect';
import { createConnectTransport, createGrpcWebTransport } from '@connectrpc/connect-web';
import { HttpTransportType, HubConnectionBuilder } from '@microsoft/signalr';
import { OData } from '@odata/client';
import { MessageType, ScalarType } from '@protobuf-ts/runtime';
import { ServiceType } from '@protobuf-ts/runtime-rpc';
import { TwirpFetchTransport } from '@protobuf-ts/twirp-transport';
import { createConsumer } from '@rails/actioncable';
import * as trpc from '@trpc/client';
import ddpJs from 'ddp.js';
import { LongPoll, Socket } from 'phoenix';
import SockJS from 'sockjs-client';
import { notesService } from './service.mjs';

const baseUrl = location.origin;
const socketUrl = (path) => `ws://${location.host}${path}`;
const posting = { url: '/trpc', methodOverride: 'POST' };

/** Each call is made twice at once if `twice`, so that a link which batches has a batch to send. */
function overTrpc(link, twice = true) {
  const { note } = trpc.createTRPCClient({ links: [link] });
  return async (verb, by) => {
    const once = () => (verb === 'list' ? note.list.query(by) : note.remove.mutate(by));
    const [outcome, ...rest] = await Promise.allSettled(twice ? [once(), once()] : [once()]);
    if (rest.some(({ status }) => status !== outcome.status)) return 'the two calls differ';
    if (outcome.reason) throw outcome.reason;
    return outcome.value;
  };
}

function overConnect(transport, streams = false) {
  const notes = createClient(notesService(protobuf, wkt), transport);
  return async (verb, text) => {
    if (verb === 'list' || !streams) return (await notes[verb]({ text })).text;
    const heard = [];
    for await (const note of notes.purge({ text })) heard.push(note.text);
    return heard.join();
  };
}

function overTwirp() {
  const note = new MessageType('notes.v1.Note', [
    { no: 1, name: 'text', kind: 'scalar', T: ScalarType.STRING },
  ]);
  const methods = ['List', 'Remove'].map((name) => ({ name, options: {}, I: note, O: note }));
  const service = new ServiceType('notes.v1.Notes', methods);
  const transport = new TwirpFetchTransport({ baseUrl: '/twirp', sendJson: true });
  return async (verb, text) => {
    const method = service.methods.find(({ localName }) => localName === verb);
    return (await transport.unary(method, { text }, transport.mergeOptions())).response.text;
  };
}

function overOdata(send) {
  const client = OData.New4({ serviceEndpoint: '/odata/', processCsrfToken: false });
  return async (verb, id) => {
    const request = client.newBatchRequest({
      collection: 'Notes',
      id,
      method: verb === 'list' ? 'GET' : 'DELETE',
    });
    const [answer] = await client[send]([request]);
    const { error, value } = await answer.json();
    if (answer.status !== 200) throw error;
    return value;
  };
}

async function overSignalr(transport) {
  const hub = new HubConnectionBuilder().withUrl('/hub', { transport }).build();
  await hub.start();
  return (verb, by) => hub.invoke(verb, by);
}

async function overPhoenix(transport) {
  const socket = new Socket('/socket', { transport, timeout: 600_000 });
  const channel = socket.channel('notes:1');
  const reply = (push) =>
    new Promise((resolve, reject) => {
      push.receive('ok', resolve).receive('error', ({ reason }) => reject(new Error(reason)));
      channel.onError(() => reject(new Error('disconnected')));
    });
  socket.connect();
  await reply(channel.join());
  return (verb, by) => reply(channel.push(verb, { by }));
}

async function overActionCable() {
  const notes = createConsumer(socketUrl('/cable')).subscriptions.create('NotesChannel');
  await new Promise((connected) => Object.assign(notes, { connected }));
  return (verb, by) =>
    new Promise((resolve, reject) => {
      notes.received = ({ text, error }) => (error ? reject(new Error(error)) : resolve(text));
      notes.perform(verb, { by });
    });
}

/** A method is over once both its result and `updated` have come. */
async function overDdp(SocketConstructor, endpoint) {
  const ddp = new ddpJs.default({ SocketConstructor, endpoint, autoReconnect: false });
  const next = (event) => new Promise((resolve) => ddp.once(event, resolve));
  ddp.sub('notes', []);
  await next('ready');
  return async (verb, by) => {
    ddp.method(verb, [by]);
    const lost = next('disconnected').then(() => [{ error: { message: 'disconnected' } }]);
    const [{ error, result }] = await Promise.race([Promise.all([next('result'), next('updated')]), lost]);
    if (error) throw error;
    return result;
  };
}

const sockjs = (transports) =>
  class extends SockJS {
    constructor(url) {
      super(url, undefined, { transports, timeout: 600_000 });
    }
  };

const clients = {
  trpc: () => overTrpc(trpc.httpLink(posting), false),
  trpcBatch: () => overTrpc(trpc.httpBatchLink(posting)),
  trpcStream: () => overTrpc(trpc.httpBatchStreamLink(posting)),
  trpcSocket: () => {
    const client = trpc.createWSClient({ url: socketUrl('/trpc'), connectionParams: { token: 'invented' } });
    return overTrpc(trpc.wsLink({ client }));
  },
  connect: () => overConnect(createConnectTransport({ baseUrl })),
  connectStream: () => overConnect(createConnectTransport({ baseUrl, useBinaryFormat: true }), true),
  grpcWeb: () => overConnect(createGrpcWebTransport({ baseUrl })),
  grpcWebStream: () => overConnect(createGrpcWebTransport({ baseUrl, useBinaryFormat: false }), true),
  twirp: overTwirp,
  odata: () => overOdata('execBatchRequests'),
  odataJson: () => overOdata('execBatchRequestsJson'),
  signalr: () => overSignalr(HttpTransportType.WebSockets),
  signalrPolling: () => overSignalr(HttpTransportType.LongPolling),
  phoenix: () => overPhoenix(WebSocket),
  phoenixPolling: () => overPhoenix(LongPoll),
  actionCable: overActionCable,
  ddp: () => overDdp(WebSocket, socketUrl('/websocket')),
  ddpSockjs: () => overDdp(sockjs('websocket'), '/sockjs'),
  ddpPolling: () => overDdp(sockjs('xhr-polling'), '/sockjs'),
};

globalThis.clients = Object.keys(clients);

/** Reads, writes, and reads again on the same connection, unless a poll failed and took that with it. */
globalThis.visit = async (name) => {
  const call = await clients[name]();
  const outcome = (verb) => call(verb, name).catch(({ message }) => ({ error: message }));
  const [read, write] = [await outcome('list'), await outcome('remove')];
  return { read, write, again: name.endsWith('Polling') ? read : await outcome('list') };
};
