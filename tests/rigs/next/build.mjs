// node build.mjs DIR: builds the Next.js app of app/ in DIR, and lists its actions' ids in DIR/actions.json.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';

const modules = realpathSync(new URL('../../../.tools/npm/protocols/node_modules', import.meta.url));
cpSync(new URL('app', import.meta.url), `${process.argv[2]}/app`, { recursive: true });
process.chdir(process.argv[2]);
symlinkSync(modules, 'node_modules');
// Turbopack follows no link that leaves its root.
writeFileSync('next.config.js', "module.exports = { turbopack: { root: '/' }, experimental: { cpus: 1 } };");
process.env.NEXT_TELEMETRY_DISABLED = '1';
execFileSync(process.execPath, [`${modules}/next/dist/bin/next`, 'build'], { stdio: ['ignore', 2, 2] });

const { node } = JSON.parse(readFileSync('.next/server/server-reference-manifest.json'));
const ids = Object.entries(node).map(([id, { exportedName }]) => [exportedName, id]);
writeFileSync('actions.json', JSON.stringify(Object.fromEntries(ids)));
