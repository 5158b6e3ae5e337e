// A colour is the name of a variable in theme.css, so that it follows the theme.

/** @import { KernelRow } from "./rows.js" */

export const COLOURED_KERNELS = 10;
const REGION_COLOURS = 6;

/**
 * @param {KernelRow} row
 * @param {number} rank its rank by energy, from 0
 */
export function kernelColour(row, rank) {
  if (!row.is_work) return "outside";
  return rank < COLOURED_KERNELS ? `kernel-${rank}` : "other";
}

/** @param {number} index */
export function regionColour(index) {
  return `region-${index % REGION_COLOURS}`;
}

/** @param {string} colour */
export function fillStyle(colour) {
  return `background: var(--${colour});`;
}

/**
 * Returns a lookup for the theme's CSS variables, which a canvas cannot use directly.
 * @returns {(name: string) => string}
 */
export function currentTheme() {
  const style = getComputedStyle(document.documentElement);
  return (name) => style.getPropertyValue(`--${name}`).trim();
}
