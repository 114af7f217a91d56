// Every node is made here, and a string only ever becomes a text node.

const HIDDEN = String.raw`\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}`;
// One joiner or variation selector stays after visible text that is not ASCII: emoji and Persian need them.
const JOINS = String.raw`(?<=[^\p{ASCII}\p{White_Space}${HIDDEN}])[\p{Join_Control}\p{Variation_Selector}]`;
const UNSAFE = new RegExp(`(?!\n|${JOINS})[${HIDDEN}]`, 'gu');

/** Spells out the characters that would hide text or turn it round. @param {string} text */
const visible = (text) => text.replace(UNSAFE, (symbol) => `\\u{${symbol.codePointAt(0)?.toString(16)}}`);

/** @param {string} name a tag, then classes after dots @param {...(Node | string | false | null)} children */
export function node(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children) if (child) made.append(typeof child === 'string' ? visible(child) : child);
  return made;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} code */
export const spaced = (code) => code.replaceAll('_', ' ');

/** With the date, unless that is today. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? '' : `${date.toLocaleDateString([], { dateStyle: 'medium' })} `;
  return node('time', day + date.toLocaleTimeString([], { hourCycle: 'h23' }));
}

/** @param {number} seconds */
export const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** @param {string} label @param {string} href */
export const link = (label, href) => Object.assign(node('a', label), { href });

/** A button that decides nothing. @param {string} label @param {() => unknown} onclick */
export const quiet = (label, onclick) => Object.assign(node('button.quiet', label), { onclick });

/** Lets a URL break between its segments. @param {string} text */
export const breakable = (text) =>
  text.includes('://') ? text.split(/(?<=[/?&])(?!\/)/).flatMap((piece) => [piece, node('wbr')]) : [text];

/** The gate's own sentences, in which backticks mark a command or a name. @param {string} text */
export const prose = (text) =>
  text.split(/`([^`]*)`/).map((piece, at) => (at % 2 ? node('code', piece) : piece));

/** Text that may scroll, which a keyboard can then reach. @param {string} text */
export const block = (text) => Object.assign(node('pre', text), { tabIndex: 0 });

/** @param {string} title @param {...(Node | string | false | null)} children */
export function openDialog(title, ...children) {
  const dialog = /** @type {HTMLDialogElement} */ (byId('dialog'));
  const heading = Object.assign(node('h2', title), { id: 'dialog-title' });
  dialog.replaceChildren(
    node(
      'div.bar',
      heading,
      quiet('Close', () => dialog.close()),
    ),
    node('div', ...children),
  );
  if (!dialog.open) dialog.showModal();
  dialog.querySelector('button')?.focus();
  return dialog;
}

let fading = 0;

/** Tells of a failure or a warning, over the page, so that nothing on it moves. @param {unknown} what */
export function tell(what) {
  byId('notice').replaceChildren(node('span', ...prose(what instanceof Error ? what.message : String(what))));
  clearTimeout(fading);
  fading = setTimeout(() => byId('notice').replaceChildren(), 12_000);
}
