// node client.mjs v1|v2 (URL | COMMAND...): a client of the official SDK. It prints the protocol's
// revision and the server's tools, then makes one call for each line of stdin and prints its result.
// Having listed the tools, it checks each result against its tool's output schema.
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';

const from = (set) => createRequire(new URL(`../../../.tools/npm/${set}/`, import.meta.url));
const [release, command, ...args] = process.argv.slice(2);
const [set, ...modules] = {
  v1: ['mcp', 'sdk/client/index.js', 'sdk/client/stdio.js', 'sdk/client/streamableHttp.js'],
  v2: ['filesystem', 'client', 'client/stdio'],
}[release];
const sdk = Object.assign({}, ...modules.map((name) => from(set)(`@modelcontextprotocol/${name}`)));

const print = (value) => console.log(JSON.stringify(value));
const requestInit = { headers: { authorization: `Bearer ${process.env.BEARER}` } };
const transport = command.startsWith('http:')
  ? new sdk.StreamableHTTPClientTransport(new URL(command), { requestInit })
  : new sdk.StdioClientTransport({ command, args, env: process.env });
let revision;
const setRevision = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (agreed) => {
  revision = agreed;
  setRevision?.(agreed);
};
const client = new sdk.Client({ name: 'rig', version: '1' }, { versionNegotiation: { mode: 'auto' } });
// Among other faults, a line on the server's stdout that is not protocol.
client.onerror = (error) => {
  console.error(error);
  process.exit(1);
};
await client.connect(transport);
print({ tools: (await client.listTools()).tools, revision });
for await (const line of createInterface({ input: process.stdin })) {
  print(await client.callTool(JSON.parse(line)));
}
client.onerror = undefined;
await client.close();
