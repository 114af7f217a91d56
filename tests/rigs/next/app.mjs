// node app.mjs DIR: serves what build.mjs made in DIR. Prints a free port of 127.0.0.1, and serves there
// until stdin closes.
import { createServer } from 'node:http';
import { createRequire } from 'node:module';

process.chdir(process.argv[2]);
process.env.NEXT_TELEMETRY_DISABLED = '1';
const next = createRequire(`${process.cwd()}/`)('next')({ quiet: true });
await next.prepare();
const server = createServer(next.getRequestHandler());
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.on('end', () => process.exit()).resume();
