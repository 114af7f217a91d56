// Runs the commands of the README and the tutorial, on a terminal, against real TiddlyWiki and Chromium.
//
//   .ci/need chromium curl git npm:rigs app:tiddlywiki
//   WRITEGATE_BIN=target/debug/writegate node tests/docs/run.mjs [PAGE...]
//
// It also takes `script` from util-linux. How it reads a page:
//
// - Each command of an `sh` block is in STAND_INS, or is run. It must exit 0, or N if its comment says "exits N".
// - The command that starts the wiki is left running, on a free port that then stands for 8080.
// - A question is answered with "a". Until then the wiki must be unchanged, and afterwards have each note once.
// - A `text` block is an excerpt of what the `sh` block before it printed. Ids, ports and times may differ.
//   "…" stands for any text in a line, and on a line of its own for any number of lines.
// - A `js` block is an excerpt of the tutorial's script, and a `toml` block must pass `writegate policy check`.
// - Any other block fails the check.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { projectFiles } from './files.mjs';
import { parse, root } from './markdown.mjs';

const PAGES = ['README.md', 'docs/tutorial.md'];
const SCRIPT = 'docs/tutorial/add-notes.mjs';
const NOTES = { Damson: 'Pick in September.', Quince: 'Makes good jelly.' };
const PORT = '8080';
const QUESTION = /\[a\]pprove all.*Enter:/;
// This only ends a command that hangs. Nothing waits for a time.
const DEADLINE_MS = 120_000;
const PINNED = {
  'playwright-core': join(root, '.tools/npm/rigs/node_modules/playwright-core'),
  tiddlywiki: join(root, '.tools/apps/tiddlywiki/node_modules/tiddlywiki'),
};

/**
 * The commands that are not run as written. Each gives the command to run in its place, if there is one.
 * @type {[string, (reader: Reader) => string | undefined][]}
 */
const standIns = [
  // WRITEGATE_BIN is on the PATH as `writegate`.
  ['cargo install --locked --path .', () => 'writegate --version'],
  ['make demo', () => 'writegate demo'],
  // CI runs this anyway.
  ['make test', () => undefined],
  ['npm install', (reader) => linkPinnedPackages(reader.folder)],
];
const STAND_INS = new Map(standIns);

// Any other program might install something, or leave the machine, so it needs a stand-in.
const RUNNABLE = /^(writegate|npx tiddlywiki|curl|cat|cd|cp|echo|mkdir|sed) /;

/**
 * Does what `npm install` would, from the packages in .tools, which must be the versions that it would install.
 * @param {string} folder
 * @returns {undefined}
 */
function linkPinnedPackages(folder) {
  /** @param {string} dir */
  const manifest = (dir) => JSON.parse(fs.readFileSync(join(dir, 'package.json'), 'utf8'));
  const pins = Object.entries(PINNED);
  const versions = Object.fromEntries(pins.map(([name, dir]) => [name, manifest(dir).version]));
  assert.deepEqual(manifest(folder).dependencies, versions, 'package.json must ask for the pinned versions');
  fs.mkdirSync(join(folder, 'node_modules/.bin'), { recursive: true });
  for (const [name, dir] of pins) fs.symlinkSync(dir, join(folder, 'node_modules', name));
  fs.symlinkSync('../tiddlywiki/tiddlywiki.js', join(folder, 'node_modules/.bin/tiddlywiki'));
}

/**
 * The commands of an `sh` block. A here-document belongs to its command.
 * @param {import('./markdown.mjs').Block} block
 */
function* commandsOf({ line, lines }) {
  for (let index = 0; index < lines.length; index++) {
    const at = line + 1 + index;
    let [command, comment = ''] = lines[index].split(/(?:^|\s+)# /);
    const end = /<<'?(\w+)'?/.exec(command)?.[1];
    while (end && lines[index] !== end) {
      assert.ok(++index < lines.length, `the here-document has no ${end}`);
      command += `\n${lines[index]}`;
    }
    if (command.trim()) yield { line: at, command, code: Number(/exits (\d+)/.exec(comment)?.[1] ?? 0) };
  }
}

/**
 * Takes out what differs from run to run.
 * @param {string} text
 */
function steady(text) {
  return text
    .replace(/\b([sw])_[0-9a-f]{16,}\b/g, '$1_ID')
    .replace(/(127\.0\.0\.1|localhost):\d+/g, '$1:PORT')
    .replace(/\b\d{17}\b|(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(\.\d+)?Z?/g, 'TIME')
    .replace(/ +$/gm, '');
}

/**
 * @param {string[]} shown
 * @param {string} output
 */
function assertExcerpt(shown, output) {
  const patterns = shown.map((line) => {
    const literal = steady(line).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return line === '…' ? '(?:.*\\n)*?' : `${literal.replaceAll('…', '.*')}\\n`;
  });
  const printed = `${steady(output)}\n`;
  const missing = patterns.findIndex(
    (_, n) => !new RegExp(`^${patterns.slice(0, n + 1).join('')}`, 'm').test(printed),
  );
  assert.ok(missing < 0, `this line was not printed there:\n${shown[missing]}\n\nThe output was:\n${output}`);
}

/** Someone who follows one page, in a home of their own that has a clone's docs/tutorial. */
class Reader {
  home = fs.mkdtempSync(join(tmpdir(), 'writegate-docs-'));
  folder = join(this.home, 'writegate');
  /** @type {Set<import('node:child_process').ChildProcess>} */
  running = new Set();
  port = '';
  approved = false;
  /** @type {unknown} */
  firstData;

  /** @param {string} binary */
  constructor(binary) {
    fs.mkdirSync(join(this.home, 'bin'));
    fs.symlinkSync(binary, join(this.home, 'bin/writegate'));
    for (const file of projectFiles(dirname(SCRIPT))) fs.cpSync(join(root, file), join(this.folder, file));
    const foreign = /^(WRITEGATE_(?!BROWSER$)|XDG_|(WAYLAND_)?DISPLAY$|(HTTPS?|ALL)_PROXY$)/i;
    this.env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !foreign.test(name))),
      HOME: this.home,
      WRITEGATE_HOME: join(this.home, 'state'),
      PATH: `${join(this.home, 'bin')}:${process.env.PATH}`,
      SHELL: '/bin/sh',
      npm_config_offline: 'true',
      npm_config_update_notifier: 'false',
    };
  }

  /**
   * Starts a command on a terminal. `until` gives the match once that is printed, or null if the command ends first.
   * @param {string} command
   */
  start(command) {
    const line = `stty cols 160 rows 50\n${command}\ncode=$?; pwd >"$HOME/folder"; exit $code`;
    const child = spawn('script', ['--quiet', '--return', '--flush', '--command', line, '/dev/null'], {
      cwd: this.folder,
      env: this.env,
    });
    this.running.add(child);
    let raw = '';
    const output = () => stripVTControlCharacters(raw).replaceAll('\r', '');
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => (raw += text));
    }
    child.on('error', (error) => (raw += error.message));
    /** @type {Promise<number | null>} */
    const ended = new Promise((done) => child.on('close', done)).finally(() => this.running.delete(child));
    const deadline = setTimeout(() => child.kill(), DEADLINE_MS).unref();
    /** @type {(pattern: RegExp) => Promise<RegExpExecArray | null>} */
    const until = (pattern) =>
      new Promise((done) => {
        child.stdout.on('data', () => pattern.test(output()) && done(pattern.exec(output())));
        ended.then(() => done(null));
      });
    return { child, output, ended, until, deadline };
  }

  /** @param {string} command */
  async startWiki(command) {
    assert.ok(command.includes(`port=${PORT}`), `the wiki must be given port=${PORT}`);
    const wiki = this.start(command.replace(`port=${PORT}`, 'port=0').replace(/\s*&$/, ''));
    const serving = await wiki.until(/Serving on http:\/\/127\.0\.0\.1:(\d+)\n/);
    assert.ok(serving, `the wiki did not start:\n${wiki.output()}`);
    clearTimeout(wiki.deadline);
    this.port = serving[1];
    const script = join(this.folder, basename(SCRIPT));
    fs.writeFileSync(script, fs.readFileSync(script, 'utf8').replaceAll(`:${PORT}`, `:${this.port}`));
    this.firstData = await this.data();
    return wiki.output();
  }

  /** What the wiki itself says that it has. A tiddler's revision counts how often it was saved. */
  async data() {
    /** @type {(path: string) => Promise<any>} */
    const get = async (path) => {
      const url = `http://127.0.0.1:${this.port}/recipes/default/${path}`;
      const answer = await fetch(url, { headers: { connection: 'close' } });
      return answer.ok ? answer.json() : answer.status;
    };
    /** @type {Record<string, { text: string, revision: number }>} */
    const notes = {};
    for (const { title } of await get('tiddlers.json')) {
      const { text, revision } = await get(`tiddlers/${encodeURIComponent(title)}`);
      notes[title] = { text, revision };
    }
    return { notes, openTiddlers: await get(`tiddlers/${encodeURIComponent('$:/StoryList')}`) };
  }

  async checkWiki() {
    if (!this.port) return;
    const applied = Object.entries(NOTES).map(([title, text]) => [title, { text, revision: 1 }]);
    const notes = this.approved ? Object.fromEntries(applied) : {};
    assert.deepEqual(await this.data(), Object.assign({}, this.firstData, { notes }));
  }

  /**
   * Runs one command of the page, and returns what it printed.
   * @param {string} written
   * @param {number} expected its exit code
   */
  async follow(written, expected) {
    const standIn = STAND_INS.get(written);
    const command = standIn ? standIn(this) : written.replaceAll(`:${PORT}`, `:${this.port}`);
    if (!command) return '';
    for (const part of command.split('\n')[0].split(/\s*(?:&&|\|\|?|;)\s*/)) {
      assert.match(part, RUNNABLE, `\`${part}\` is neither run nor stood in for`);
    }
    if (/^npx tiddlywiki .*--listen/.test(command)) return this.startWiki(command);

    const { child, output, ended, until, deadline } = this.start(command);
    if (await until(QUESTION)) {
      await this.checkWiki();
      child.stdin.write('a\n');
      this.approved = Boolean(this.port);
    }
    const code = await ended;
    clearTimeout(deadline);
    assert.ok(!child.killed, `it did not end. The output was:\n${output()}`);
    assert.ok(code === expected, `it exited ${code}, not ${expected}. The output was:\n${output()}`);
    this.folder = fs.readFileSync(join(this.home, 'folder'), 'utf8').trimEnd();
    await this.checkWiki();
    return output();
  }

  /** Ends what still runs, by Ctrl-C on its terminal, and removes the home. */
  async leave() {
    for (const child of [...this.running]) {
      const closed = new Promise((done) => child.on('close', done));
      setTimeout(() => child.kill(), DEADLINE_MS).unref();
      child.stdin?.write('\x03');
      await closed;
    }
    fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }
}

/**
 * @param {string} page
 * @param {string} binary
 */
async function checkPage(page, binary) {
  const reader = new Reader(binary);
  let line = 1;
  let output = '';
  try {
    for (const block of parse(fs.readFileSync(resolve(root, page), 'utf8')).blocks) {
      line = block.line;
      const text = block.lines.join('\n');
      if (block.language === 'sh') {
        output = '';
        for (const step of commandsOf(block)) {
          line = step.line;
          const note = STAND_INS.has(step.command) ? ' (stood in for)' : '';
          console.log(`${page}:${line}: ${step.command.split('\n')[0]}${note}`);
          const printed = await reader.follow(step.command, step.code);
          if (process.env.VERBOSE) console.log(printed);
          output += printed;
        }
      } else if (block.language === 'text') {
        assertExcerpt(block.lines, output);
      } else if (block.language === 'js') {
        assert.ok(fs.readFileSync(join(root, SCRIPT), 'utf8').includes(text), `this is not in ${SCRIPT}`);
      } else if (block.language === 'toml') {
        fs.writeFileSync(join(reader.home, 'shown.toml'), text);
        await reader.follow('writegate policy check ~/shown.toml', 0);
      } else {
        assert.fail(`a block of the language "${block.language}" can't be checked`);
      }
    }
    assert.ok(reader.approved, 'the page never applied a job to the wiki');
    console.log(`${page}: ok`);
  } catch (error) {
    console.error(`${page}:${line}: FAILED: ${error instanceof Error ? error.message : error}`);
    process.exitCode = 1;
  } finally {
    await reader.leave();
  }
}

const binary = process.env.WRITEGATE_BIN;
if (!binary || !fs.existsSync(binary)) {
  console.error('Set WRITEGATE_BIN to the writegate executable.');
  process.exit(2);
}
const chosen = process.argv.slice(2);
for (const page of chosen.length ? chosen : PAGES) await checkPage(page, resolve(binary));
