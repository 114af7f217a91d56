// Uses every feature of server-everything with the official client, and prints what came of each as JSON.
// `node tour.mjs stdio COMMAND...`, or `node tour.mjs http|sse URL [TOKEN]`.
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';

const load = createRequire(new URL('../../../.tools/npm/everything/', import.meta.url));
const sdk = (path) => load(`@modelcontextprotocol/sdk/${path}`);
const types = sdk('types.js');

function transport([kind, first, ...rest]) {
  if (kind === 'stdio') {
    return new (sdk('client/stdio.js').StdioClientTransport)({
      command: first,
      args: rest,
      env: process.env,
    });
  }
  const options = { requestInit: { headers: rest[0] ? { authorization: `Bearer ${rest[0]}` } : {} } };
  if (kind === 'sse') return new (sdk('client/sse.js').SSEClientTransport)(new URL(first), options);
  return new (sdk('client/streamableHttp.js').StreamableHTTPClientTransport)(new URL(first), options);
}

const client = new (sdk('client/index.js').Client)(
  { name: 'tour', version: '1' },
  {
    capabilities: {
      sampling: {},
      elicitation: { form: {}, url: {} },
      roots: { listChanged: true },
      tasks: { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } },
    },
    taskStore: new (sdk('experimental/tasks').InMemoryTaskStore)(),
  },
);
const seen = { questions: [] };
const notices = [];
let roots = [{ uri: 'file:///first', name: 'first' }];

function answers(schema, result) {
  client.setRequestHandler(schema, async ({ method, params }, { taskStore }) => {
    seen.questions.push({ method, params });
    if (!params.task) return result;
    const task = await taskStore.createTask({ pollInterval: 100 });
    await taskStore.storeTaskResult(task.taskId, 'completed', result);
    return { task: { ...task, status: 'working' } };
  });
}
answers(types.CreateMessageRequestSchema, {
  role: 'assistant',
  model: 'none',
  content: { type: 'text', text: 'Yes' },
});
answers(types.ElicitRequestSchema, { action: 'accept', content: { name: 'Zoë', interpretation: 'snake' } });
client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots }));
client.fallbackNotificationHandler = async (notice) => notices.push(JSON.stringify(notice));

async function hears(words) {
  while (!notices.some((notice) => notice.includes(words))) await sleep(20);
  notices.length = 0;
  return true;
}

const settled = (promise) => promise.catch(({ code, message, data }) => ({ code, message, data }));
const call = (name, input = {}, options = {}) =>
  settled(client.callTool({ name, arguments: input }, undefined, options));

async function lists() {
  await hears('Roots updated');
  const about = [client.getServerCapabilities(), client.getServerVersion(), client.getInstructions()];
  const all = ['listTools', 'listPrompts', 'listResources', 'listResourceTemplates', 'ping'];
  const [{ tools }, ...others] = await Promise.all(all.map((method) => client[method]()));
  return { about, tools, others };
}

async function promptsAndResources() {
  const read = (uri) => settled(client.readResource({ uri }));
  const prompt = (name, input) => settled(client.getPrompt({ name, arguments: input }));
  const ref = { type: 'ref/prompt', name: 'completable-prompt' };
  return Promise.all([
    ...(await client.listResources()).resources.map(({ uri }) => read(uri)),
    read('demo://resource/dynamic/text/1'),
    read('demo://none'),
    prompt('simple-prompt'),
    prompt('args-prompt', { city: 'Zürich' }),
    prompt('completable-prompt', { department: 'Sales', name: 'Eve' }),
    prompt('resource-prompt', { resourceType: 'Text', resourceId: '2' }),
    prompt('none'),
    client.complete({ ref, argument: { name: 'department', value: 'S' } }),
  ]);
}

async function calls() {
  const inputs = {
    echo: { message: 'Zoë 😀' },
    'get-annotated-message': { messageType: 'error', includeImage: true },
    'get-resource-links': { count: 2 },
    'get-resource-reference': { resourceType: 'Text', resourceId: 3 },
    'get-structured-content': { location: 'Chicago' },
    'get-sum': { a: 0.1, b: 2 },
    'get-tiny-image': {},
    'get-roots-list': {},
    'gzip-file-as-resource': { name: 'a.gz', data: 'data:text/plain,hello' },
    'trigger-sampling-request': { prompt: 'Well?' },
    'trigger-sampling-request-async': { prompt: 'Later?' },
    'trigger-elicitation-request': {},
    'trigger-elicitation-request-async': {},
    'trigger-url-elicitation': { url: 'https://example.test/', elicitationId: 'one' },
    none: {},
  };
  const results = {};
  for (const [name, input] of Object.entries(inputs)) results[name] = await call(name, input);
  results.visit = await call('trigger-url-elicitation', {
    ...inputs['trigger-url-elicitation'],
    errorPath: true,
  });
  results.bad = await call('get-sum', { a: 'one' });
  results['get-env'] = (await call('get-env')).content[0].text.includes('PATH');
  return results;
}

async function notifications() {
  const [progress, uri] = [[], 'demo://resource/dynamic/text/1'];
  const onprogress = (report) => progress.push(report);
  const long = await call('trigger-long-running-operation', { duration: 0.4, steps: 4 }, { onprogress });
  await client.setLoggingLevel('debug');
  await call('toggle-simulated-logging');
  const logs = await hears('level message');
  await call('toggle-simulated-logging');
  await client.subscribeResource({ uri });
  await call('toggle-subscriber-updates');
  const updates = await hears('resources/updated');
  await call('toggle-subscriber-updates');
  await client.unsubscribeResource({ uri });
  roots = [...roots, { uri: 'file:///second' }];
  await client.sendRootsListChanged();
  await hears('2 root(s)');
  // The client may take the result before the last report.
  return { long, progress: progress.slice(0, 3), logs, updates, roots: await call('get-roots-list') };
}

async function tasks() {
  const { tasks: api } = client.experimental;
  const research = { name: 'simulate-research-query', arguments: { topic: 'python', ambiguous: true } };
  let last;
  for await (last of api.callToolStream(research));
  const { task } = await client.request(
    { method: 'tools/call', params: research },
    types.CreateTaskResultSchema,
    { task: {} },
  );
  const cancelled = (await api.cancelTask(task.taskId)).status;
  return { last, cancelled, listed: (await api.listTasks()).tasks.map(({ status }) => status) };
}

await client.connect(transport(process.argv.slice(2)));
for (const part of [lists, promptsAndResources, calls, notifications, tasks]) seen[part.name] = await part();
const varying = /[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{32}\b|\d+:\d\d:\d\d(.[AP]M)?/g;
process.stdout.write(`${JSON.stringify(seen).replace(varying, '…')}\n`, () => process.exit(0));
