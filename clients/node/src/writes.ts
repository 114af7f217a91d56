// Matching and showing the writes of a test.
import type { Schemas, Write } from './index';

/** Each part that is given must fit. */
export interface WritePattern {
  method?: string;
  /** A string is the whole URL or its path, with or without the query. */
  url?: string | RegExp;
  /** Of the body or the query, by the names that the report shows. */
  fields?: Record<string, string | number | boolean | RegExp>;
}

/** A socket or a tunnel that was refused is no part of the work. */
export const isWork = (write: Write): boolean =>
  write.kind === 'work' && ['http', 'message', 'tool'].includes(write.channel);

/** Whether the browser showed the gate's own page in place of the site's, with nobody having asked for that. */
export const gotNotSentPage = (write: Write): boolean =>
  Boolean(write.navigation) && !write.simulated && ['blocked', 'denied', 'expired'].includes(write.state);

/** With what was decoded from a packed value. */
const fieldsOf = (write: Write): Schemas['Field'][] => [
  ...write.body.fields,
  ...(write.decoded ?? []).flatMap((part) => part.fields),
];

const fits = (text: string, wanted: string | number | boolean | RegExp): boolean =>
  typeof wanted === 'object' ? text.search(wanted) >= 0 : text === String(wanted);

export function matches(write: Write, { method, url, fields = {} }: WritePattern): boolean {
  const path = write.url.replace(/^\w+:\/\/[^/]*/, '');
  const urls = [write.url, path].flatMap((whole) => [whole, whole.replace(/\?.*/s, '')]);
  const all = [...fieldsOf(write), ...(write.query ?? [])];
  return (
    (method === undefined || [write.method, write.effective_method].includes(method.toUpperCase())) &&
    (url === undefined || urls.some((text) => fits(text, url))) &&
    Object.entries(fields).every(([name, wanted]) =>
      all.some((it) => it.name === name && fits(it.value, wanted)),
    )
  );
}

/**
 * Text that is the same on each run: it has no port, token, made-up id or value of a field in `ignore`.
 * The Python package gives the same.
 */
export function asText(writes: Write[], ignore: string[] = []): string {
  const texts = writes.map((write) => {
    const line = (prefix: string, { name, value, literal }: Schemas['Field']) => {
      const shown = literal ? value : JSON.stringify(value);
      return `  ${prefix}${name} = ${ignore.includes(name) || write.vary.includes(name) ? '<varies>' : shown}\n`;
    };
    const { size, text } = write.body;
    const place = write.url.replace(/\?.*/s, '').replace(/^(\w+:\/\/[^/]*):\d+/, '$1');
    const lines = [
      `${write.state} ${write.effective_method ?? write.method} ${place}\n`,
      ...(write.query ?? []).map((field) => line('?', field)),
      ...fieldsOf(write).map((field) => line('', field)),
    ];
    if (size > 0 && fieldsOf(write).length === 0)
      lines.push(`  ${text ? JSON.stringify(text) : `${size} bytes`}\n`);
    return (write.needs ?? []).reduce((all, { id }) => all.replaceAll(id, '{id}'), lines.join(''));
  });
  return texts.join('') || 'no writes\n';
}
