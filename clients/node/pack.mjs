// node pack.mjs BINARY OUT: packs `writegate`, and the package that holds BINARY for this platform.
import { execFileSync, execSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

/** Those for which a release may have a binary. npm skips an optional package that does not exist. */
const PLATFORMS = ['linux-x64', 'linux-arm64', 'darwin-x64', 'darwin-arm64', 'win32-x64'];

const [binary = '', out = ''] = process.argv.slice(2).map((path) => resolve(path));
const here = import.meta.dirname;
const version = execFileSync(binary, ['--version'], { encoding: 'utf8' }).trim().split(' ')[1];
const manifest = JSON.parse(readFileSync(join(here, 'package.json'), 'utf8'));

/**
 * @param {object} manifest
 * @param {Record<string, string>} files The source of each.
 */
function pack(manifest, files) {
  const folder = mkdtempSync(join(tmpdir(), 'writegate-package-'));
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify({ ...manifest, version }, null, 2)}\n`);
  for (const [name, source] of Object.entries({ ...files, LICENSE: join(here, '../../LICENSE') }))
    cpSync(source, join(folder, name), { recursive: true, dereference: true });
  // On Windows npm is a batch file, which only a shell starts. So no path is on its command line.
  const env = { ...process.env, npm_config_pack_destination: out };
  execSync('npm pack --silent', { cwd: folder, env, stdio: 'inherit' });
  rmSync(folder, { recursive: true });
}

const platform = `${process.platform}-${process.arch}`;
const names = [...new Set([...PLATFORMS, platform])].map((platform) => `writegate-${platform}`);
pack(
  { ...manifest, optionalDependencies: Object.fromEntries(names.map((name) => [name, version])) },
  { dist: join(here, 'dist'), 'README.md': join(here, 'README.md') },
);
pack(
  {
    name: `writegate-${platform}`,
    description: `The writegate executable for ${platform}`,
    license: manifest.license,
    os: [process.platform],
    cpu: [process.arch],
    preferUnplugged: true,
  },
  { [process.platform === 'win32' ? 'writegate.exe' : 'writegate']: binary },
);
