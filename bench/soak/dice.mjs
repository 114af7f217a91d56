import { createHash } from 'node:crypto';

/** @typedef {ReturnType<typeof dice>} Dice */

/** A stream of choices that depends on its name alone. @param {string} name */
export function dice(name) {
  let rolls = 0;
  const roll = () => createHash('sha256').update(`${name}/${rolls++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    between: (/** @type {number} */ low, /** @type {number} */ high) =>
      Math.floor(low + roll() * (high - low)),
    chance: (/** @type {number} */ odds) => roll() < odds,
    /** @template {string} K @param {Record<K, number>} weights @returns {K} */
    pick(weights) {
      const entries = /** @type {[K, number][]} */ (Object.entries(weights));
      let left = roll() * entries.reduce((sum, [, weight]) => sum + weight, 0);
      for (const [key, weight] of entries) {
        left -= weight;
        if (left < 0) return key;
      }
      return entries[0][0];
    },
  };
}
