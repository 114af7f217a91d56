// node app.mjs DIR: serves what build.mjs made in DIR. Prints a free port of 127.0.0.1, and serves there
// until stdin closes.
import { createServer } from 'node:http';
import { createRequire } from 'node:module';

process.chdir(process.argv[2]);
process.env.NEXT_TELEMETRY_DISABLED = '1';
// Next.js logs even when quiet, and the first line of the output must be the port.
console.log = console.error;
const next = createRequire(`${process.cwd()}/`)('next')({ quiet: true });
await next.prepare();
const server = createServer(next.getRequestHandler());
server.listen(0, '127.0.0.1', () => process.stdout.write(`${server.address().port}\n`));
process.stdin.on('end', () => process.exit()).resume();
