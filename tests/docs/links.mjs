// Checks the links of every Markdown file, the pages of docs/ that any file names, and that the
// index has every page. It uses no network. Each fault is printed as FILE:LINE, and the exit code is then 1.
import { lstatSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { projectFiles } from './files.mjs';
import { parse, root } from './markdown.mjs';

const INDEX = 'docs/README.md';
const LINKS = [
  /\]\(\s*(?:<([^>]*)>|((?:[^\s()]|\([^\s()]*\))+))(?:\s+(?:"[^"]*"|'[^']*'))?\s*\)/g,
  /^ {0,3}\[(?!\^)[^\]\n]+\]:[ \t]*<?([^\s>]+)/gm,
  /<(?:a|img|source)\s[^>]*?\b(?:href|src|srcset)=["']([^"']+)/g,
];
// What follows a folder's name, as in a URL or a fixture's path, is some other docs/.
const MENTION = /(?<![\w-]|[\w-]\/)docs\/[\w/-]+\.md\b(?:#[\w-]+)?/g;

const files = projectFiles();

// Only what git does not ignore counts as a target, since a reader's clone has nothing else.
const targets = new Set(['.']);
for (const file of files) {
  for (let path = file; path !== '.'; path = posix.dirname(path)) targets.add(path);
}

/** @type {Map<string, string>} */
const texts = new Map();
for (const file of files.filter((file) => lstatSync(join(root, file)).isFile())) {
  const bytes = readFileSync(join(root, file));
  if (!bytes.includes(0)) texts.set(file, bytes.toString());
}

/**
 * The anchors that GitHub gives a page: a slug for each heading, numbered if it repeats, and those in its HTML.
 * @param {string} text
 */
function anchorsOf(text) {
  const { prose } = parse(text);
  /** @type {Set<string>} */
  const found = new Set();
  prose.forEach((line, index) => {
    const underlined = /^ {0,3}(=+|-+)\s*$/.test(prose[index + 1] ?? '') && line.trim();
    const heading = /^ {0,3}#{1,6}\s+(.*?)(?:\s+#+)?\s*$/.exec(line)?.[1] ?? underlined;
    if (!heading) return;
    const slug = heading
      .replace(/!?\[([^\]]*)\]\([^)]*\)/g, '$1')
      .replace(/`([^`]*)`|<[^>]+>|\b_([^_]+)_\b/g, '$1$2')
      .toLowerCase()
      .replace(/[^\p{L}\p{M}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-');
    let unique = slug;
    for (let n = 1; found.has(unique); n++) unique = `${slug}-${n}`;
    found.add(unique);
  });
  for (const [, id] of prose.join('\n').matchAll(/<\w+\s[^>]*?\b(?:id|name)="([^"]+)"/g)) found.add(id);
  return found;
}

const pages = [...texts].filter(([file]) => file.endsWith('.md'));
const anchors = new Map(pages.map(([file, text]) => [file, anchorsOf(text)]));
/** @type {string[]} */
const faults = [];
let checked = 0;

/**
 * Checks one link, and returns the path that it leads to.
 * @param {string} file
 * @param {RegExpExecArray} match where the link stands in that file
 * @param {string} link
 * @param {string} folder what the link is relative to
 */
function check(file, match, link, folder) {
  checked++;
  const [written, anchor] = link.replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent).split('#');
  const path = written.split('?')[0];
  const target = path ? posix.join(path.startsWith('/') ? '.' : folder, path).replace(/\/$/, '') : file;
  /** @param {string} fault */
  const report = (fault) =>
    faults.push(`${file}:${match.input.slice(0, match.index).split('\n').length}: ${link}: ${fault}`);
  if (!targets.has(target)) report(`there is no ${target}`);
  else if (anchor && !/^L\d+(-L\d+)?$/.test(anchor)) {
    const known = anchors.get(target) ?? anchors.get(posix.join(target, 'README.md'));
    if (!known?.has(anchor)) report(`${target} has no such anchor`);
  }
  return target;
}

const indexed = new Set([INDEX]);
for (const [file, text] of pages) {
  const prose = parse(text)
    .prose.join('\n')
    .replace(/<!--[\s\S]*?-->|(`+)(?:[^\n]|\n(?!\n))+?\1/g, (code) => code.replace(/[^\n]/g, ' '));
  for (const match of LINKS.flatMap((pattern) => [...prose.matchAll(pattern)])) {
    const link = match[1] ?? match[2];
    if (/^([a-z][a-z0-9+.-]*:|\/\/)/i.test(link)) continue;
    const target = check(file, match, link, posix.dirname(file));
    if (file === INDEX) indexed.add(target);
  }
}

for (const [file, text] of texts) {
  // A page's links are checked above.
  const rest = file.endsWith('.md') ? text.replace(/\]\([^)\n]*\)/g, '') : text;
  for (const match of rest.matchAll(MENTION)) {
    // A page in a folder that docs/ does not have is another project's.
    if (targets.has(posix.dirname(match[0]))) check(file, match, match[0], '.');
  }
}

for (const [file] of pages) {
  if (file.startsWith('docs/') && !indexed.has(file)) faults.push(`${file}:1: ${INDEX} does not link to it`);
}

for (const fault of faults) console.error(fault);
console.log(`${checked} links and mentions checked; faults: ${faults.length}`);
process.exitCode = faults.length ? 1 : 0;
