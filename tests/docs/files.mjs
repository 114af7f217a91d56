import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from './markdown.mjs';

/**
 * The files that git does not ignore. An empty repository lists them, since the source may have come with no history.
 * @param {string} folder
 */
export function projectFiles(folder = '.') {
  const repository = mkdtempSync(join(tmpdir(), 'writegate-files-'));
  const git = (/** @type {string[]} */ ...words) =>
    execFileSync('git', ['--git-dir', repository, '--work-tree', root, ...words], {
      cwd: root,
      encoding: 'utf8',
    });
  git('init', '--quiet');
  const files = git('ls-files', '-z', '--others', '--exclude-standard', folder);
  rmSync(repository, { recursive: true });
  return files.split('\0').filter(Boolean);
}
