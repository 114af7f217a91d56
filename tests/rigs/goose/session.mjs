// node session.mjs CALLS GOOSE_ARGUMENTS...: one Goose session, whose model makes the calls of a JSON
// list, one a turn. It prints what the model was told of each.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

const GOOSE = '../../../.tools/npm/goose/node_modules/@aaif/goose-binary-linux-x64/bin/goose';
const [script, ...options] = process.argv.slice(2);
const calls = JSON.parse(script);
let told = [];

function turn({ messages }) {
  told = messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  const call = calls[told.length];
  if (!call) return { delta: { role: 'assistant', content: 'Done.' }, finish_reason: 'stop' };
  const called = { name: call.name, arguments: JSON.stringify(call.arguments) };
  const tool_calls = [{ index: 0, id: `call_${told.length}`, type: 'function', function: called }];
  return { delta: { role: 'assistant', tool_calls }, finish_reason: 'tool_calls' };
}

const model = createServer(async (request, response) => {
  if (request.url !== '/v1/chat/completions') return response.writeHead(404).end();
  const choices = [{ index: 0, ...turn(await json(request)) }];
  const chunk = { id: `turn_${told.length}`, object: 'chat.completion.chunk', model: 'scripted', choices };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
});
await once(model.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${model.address().port}`;

const env = {
  ...process.env,
  GOOSE_PROVIDER: 'openai',
  GOOSE_MODEL: 'scripted',
  GOOSE_MODE: 'auto',
  GOOSE_DISABLE_KEYRING: '1',
  GOOSE_DISABLE_SESSION_NAMING: 'true',
  GOOSE_TELEMETRY_OFF: '1',
  OPENAI_HOST: url,
  OPENAI_API_KEY: 'none',
  // The model is no proxy, so whatever else Goose would fetch ends here.
  HTTP_PROXY: url,
  HTTPS_PROXY: url,
  NO_PROXY: '127.0.0.1',
};
const args = ['run', '--no-profile', '--text', 'Go.', ...options];
const goose = spawn(fileURLToPath(new URL(GOOSE, import.meta.url)), args, { env, stdio: ['ignore', 2, 2] });
const [code] = await once(goose, 'exit');
console.log(JSON.stringify(told));
process.exit(code ?? 1);
