/** The value of a numeric option. @param {string} name @param {string} text */
export function count(name, text) {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${name} takes a whole number above 0, not "${text}"`);
  return Number(text);
}
