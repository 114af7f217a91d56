import { FLAT_FROM_MINUTES } from './oracle.mjs';

const SHOWN = 5;

/** @param {import('./main.mjs').Results} results */
export function markdown({ ok, machine, options, checks, counts, trends, writes, cores, at_rest }) {
  const figure = (/** @type {number} */ value) => String(Math.round(value * 10) / 10);
  const breaches = Object.values(checks).flatMap((found) =>
    found.slice(0, SHOWN).map((breach) => `- ${breach}`),
  );
  return [
    `# Soak: ${ok ? 'passed' : 'FAILED'}`,
    '',
    `${machine.writegate}, ${options.sessions} sessions, ${options.minutes} min, seed ${options.seed}.`,
    `${machine.cpu}, ${machine.cores} cores, load average ${figure(machine.load_average)} at the end.`,
    `${counts.action} actions; ${writes.recorded} writes in the ledger, and ${writes.arrived} at the origins.`,
    `The gate used ${figure(100 * cores.gate)}% of a core; clients and origins ${figure(100 * cores.rig)}%.`,
    '',
    '| check | breaches |',
    '|---|---|',
    ...Object.entries(checks).map(([name, found]) => `| ${name} | ${found.length} |`),
    '',
    ...(breaches.length ? [...breaches, ''] : []),
    '| median of quarter | 1 | 2 | 3 | 4 | limit for 4 | peak |',
    '|---|---|---|---|---|---|---|',
    ...Object.entries(trends).map(
      ([name, { quarters, limit, peak }]) =>
        `| ${name} | ${[...quarters, limit, peak].map(figure).join(' | ')} |`,
    ),
    '',
    ...(options.minutes < FLAT_FROM_MINUTES
      ? [`Flatness is not judged under ${FLAT_FROM_MINUTES} minutes.`]
      : []),
    `With no session, the gate had ${at_rest.before} descriptors before and ${at_rest.after} after.`,
    '',
    '| what happened | times |',
    '|---|---|',
    ...Object.entries(counts).map(([what, times]) => `| ${what} | ${times} |`),
    '',
  ].join('\n');
}
