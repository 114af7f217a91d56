// Keeps the results in a Markdown file. Each table there that has a heading of a result gets its cell.
import { readFileSync, writeFileSync } from 'node:fs';

const cellsOf = (row) =>
  row
    .split('|')
    .slice(1, -1)
    .map((cell) => cell.trim());

export function record(file, app, cells) {
  let headings = [];
  const lines = readFileSync(file, 'utf8').split('\n');
  const updated = lines.map((line) => {
    const row = cellsOf(line);
    if (row[0] === 'app') headings = row;
    if (row[0] !== `\`${app}\``) return line;
    return `| ${row.map((cell, at) => cells[headings[at]] ?? cell).join(' | ')} |`;
  });
  writeFileSync(file, updated.join('\n'));
}
