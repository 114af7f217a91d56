// What the fixture server offers in every revision. Files in its working folder steer the faults.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export class Fault extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const said = (text) => ({ content: [{ type: 'text', text }] });

/** No two runs have the same result, so an equal one was replayed. */
const done = (input) => ({ ...said(`done ${randomUUID()}`), structuredContent: { input } });

/** A tool that goes wrong until there is a file `mended`. */
const faulty = (fault) => (input) => (existsSync('mended') ? done(input) : fault());

const tools = {
  read: done,
  write: done,
  click: done,
  ticket: done,
  fail: faulty(() => ({ ...said('the disk is full'), isError: true })),
  reject: faulty(() => {
    throw new Fault(-32603, 'the disk is full');
  }),
  crash: faulty(() => process.exit(1)),
  /** Reports progress, then waits for a file `go`. */
  async slow(input, { notify, progressToken }) {
    if (progressToken !== undefined) {
      notify('notifications/progress', { progressToken, progress: 1, total: 2, message: input.note });
    }
    while (!existsSync('go')) await sleep(10);
    return done(input);
  },
  hang: faulty(() => new Promise(() => {})),
  large: ({ size }) => said(randomUUID().padEnd(size, '.')),
  environment: () => ({ ...said('here'), structuredContent: process.env }),
  question: async ({ method, params }, { ask }) => ({
    ...said('asked'),
    structuredContent: await ask(method, params),
  }),
  announce(input, { announce }) {
    for (const list of ['tools', 'prompts', 'resources']) announce(`notifications/${list}/list_changed`);
    announce('notifications/resources/updated', { uri: 'note://one' });
    return done(input);
  },
};

const ticket = {
  type: 'object',
  properties: {
    ticket_id: { type: 'string' },
    text: { type: 'string' },
    state: { enum: ['open', 'closed'] },
  },
  required: ['ticket_id', 'state'],
};

const listed = Object.keys(tools).map((name) => ({
  name,
  description: `The tool ${name}`,
  inputSchema: { type: 'object' },
  outputSchema: name === 'ticket' ? ticket : undefined,
  annotations: { readOnlyHint: name === 'read' },
}));

export const methods = {
  'tools/list': ({ cursor }) =>
    cursor ? { tools: listed.slice(2) } : { tools: listed.slice(0, 2), nextCursor: 'rest' },
  'tools/call': ({ name, arguments: input = {}, _meta }, context) =>
    tools[name](input, { ...context, progressToken: _meta?.progressToken }),
  'resources/list': () => ({ resources: [{ uri: 'note://one', name: 'one' }] }),
  'resources/templates/list': () => ({ resourceTemplates: [{ uriTemplate: 'note://{name}', name: 'note' }] }),
  'resources/read': ({ uri }) => {
    if (uri !== 'note://one') throw new Fault(-32602, 'no such note');
    return { contents: [{ uri, text: 'Buy milk' }] };
  },
  'prompts/list': () => ({ prompts: [{ name: 'greet', arguments: [{ name: 'who' }] }] }),
  'prompts/get': ({ arguments: { who } }) => ({
    messages: [{ role: 'user', content: { type: 'text', text: `Greet ${who}` } }],
  }),
  'completion/complete': ({ argument }) => ({ completion: { values: [`${argument.value}nn`] } }),
  'notes/erase': () => ({ erased: true }),
};
