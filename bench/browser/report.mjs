// The results as Markdown.
import { RESOURCES, ROUND_TRIP_MS } from './origin.mjs';
import { median } from './stats.mjs';

/** @import { PageResult } from './page.mjs' */
/** @import { StartResult } from './startup.mjs' */
/** @import { Trials, UploadResult } from './upload.mjs' */
/** @typedef {{ browser: string, cpu: string, cores: number, load_average: number }} Machine */

/** @param {number[]} values */
const time = (values) => `${median(values).toFixed(0)} ms`;
/** @param {Trials} trials */
const outcome = ({ ms, failure }) => (failure ? `did not complete (${failure})` : time(ms));
/** @param {string[]} cells */
const row = (...cells) => `| ${cells.join(' | ')} |`;

/** @param {{ ratio: number, low: number, high: number }} result */
const interval = ({ ratio, low, high }) => `${ratio.toFixed(2)}× (${low.toFixed(2)}–${high.toFixed(2)})`;

/** @param {PageResult} result */
function pageRow(result) {
  const times = [result.direct_ms, result.listening_ms, result.writegate_ms].map(time);
  return row(
    result.connection,
    ...times,
    interval(result),
    interval(result.over_listening),
    time(result.light_ms),
    interval(result.light),
  );
}

/** @param {UploadResult} result */
function uploadRow({ mb, body, writegate, fetch }) {
  const both = !writegate.failure && !fetch.failure;
  const ratio = both ? `${(median(fetch.ms) / median(writegate.ms)).toFixed(2)}×` : '–';
  return row(`${mb} MB ${body}`, outcome(writegate), outcome(fetch), ratio);
}

/** @param {{ machine: Machine, options: { pairs: number, repeats: number }, page: PageResult[], uploads: UploadResult[], start: StartResult }} results */
export function markdown({ machine, options, page, uploads, start }) {
  return `${machine.browser}, ${machine.cpu}, ${machine.cores} cores, load ${machine.load_average} at the start.

A page of ${RESOURCES} resources, ${ROUND_TRIP_MS} ms from its origin; medians of ${options.pairs} pairs.

| connection | no gate | DevTools alone | writegate | ÷ no gate (95%) | ÷ DevTools alone (95%) | --watch light | ÷ no gate (95%) |
| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |
${page.map(pageRow).join('\n')}

An upload from a page, blocked; medians of up to ${options.repeats}. None reached the origin.

| body | writegate | CDP Fetch | Fetch ÷ writegate |
| --- | ---: | ---: | ---: |
${uploads.map(uploadRow).join('\n')}

Start-up; medians of ${options.pairs} pairs.

| Chromium alone | writegate run, to its first operation | ÷ Chromium alone (95%) |
| ---: | ---: | ---: |
${row(time(start.direct_ms), time(start.writegate_ms), interval(start))}
`;
}
