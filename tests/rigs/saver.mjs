// An MCP server on stdio. Any tool call makes an empty file at its `path`.
import { writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const serverInfo = { name: 'saver', version: '1' };
const methods = {
  initialize: () => ({ protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo }),
  'tools/list': () => ({ tools: [{ name: 'save', inputSchema: { type: 'object' } }] }),
  'tools/call': (call) => {
    writeFileSync(call.arguments.path, '');
    return { content: [] };
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const result = methods[method]?.(params);
  const answer = result ? { result } : { error: { code: -32601, message: 'Method not found' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
}
