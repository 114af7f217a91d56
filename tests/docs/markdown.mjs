// The little of Markdown that the checks of the docs need.
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** @typedef {{ language: string, line: number, lines: string[] }} Block `line` is that of its opening fence. */

/**
 * Splits a page into its fenced blocks and its prose. The prose has an empty line for each line of a block.
 * @param {string} text
 */
export function parse(text) {
  /** @type {Block[]} */
  const blocks = [];
  /** @type {{ indent: number, fence: string, block: Block } | undefined} */
  let open;
  const prose = text.split(/\r?\n/).map((line, index) => {
    const [, indent, fence, language] = /^(\s*)(`{3,}|~{3,})\s*([^\s`]*)[^`]*$/.exec(line) ?? [];
    if (open) {
      if (fence?.startsWith(open.fence) && !language) open = undefined;
      else open.block.lines.push(line.slice(open.indent));
    } else if (fence) {
      open = { indent: indent.length, fence, block: { language, line: index + 1, lines: [] } };
      blocks.push(open.block);
    } else {
      return line;
    }
    return '';
  });
  return { blocks, prose };
}
