// A canvas in CSS pixels, with a range of time across all of it but the labels' gutter.

import { currentTheme } from "../colours.js";

export const GUTTER_PX = 84;

export class Surface {
  /**
   * @param {CanvasRenderingContext2D} ctx
   * @param {number} width
   * @param {import("../view.js").Range} range
   */
  constructor(ctx, width, range) {
    this.ctx = ctx;
    this.width = width;
    this.range = range;
    this.columns = Math.max(1, Math.floor(width - GUTTER_PX));
    this.columnSeconds = (range.until - range.from) / this.columns;
    this.theme = currentTheme();
  }

  /** @param {number} time */
  xOf(time) {
    return GUTTER_PX + (time - this.range.from) / this.columnSeconds;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.range.from + (x - GUTTER_PX) * this.columnSeconds;
  }

  /**
   * Sets what the next shapes are filled and stroked with.
   * @param {string} colour
   * @param {number} opacity
   */
  useColour(colour, opacity = 1) {
    this.ctx.fillStyle = this.ctx.strokeStyle = this.theme(colour);
    this.ctx.globalAlpha = opacity;
    return this.ctx;
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y of its middle
   * @param {{colour?: string, align?: CanvasTextAlign, font?: string, family?: string}} style
   * @returns {number} its width
   */
  write(text, x, y, { colour = "quiet", align = "left", font = "11.5px", family = "sans" } = {}) {
    const ctx = this.useColour(colour);
    ctx.font = `${font} ${this.theme(family)}`;
    ctx.textAlign = align;
    ctx.textBaseline = "middle";
    ctx.fillText(text, x, y);
    return ctx.measureText(text).width;
  }

  /**
   * Draws, clipped to a box.
   * @param {[x: number, y: number, width: number, height: number]} box
   * @param {() => void} draw
   */
  within(box, draw) {
    this.ctx.save();
    this.ctx.beginPath();
    this.ctx.rect(...box);
    this.ctx.clip();
    draw();
    this.ctx.restore();
  }
}

/**
 * Sizes a canvas, fills it with the background, and returns a context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 * @param {number} density device pixels to a CSS pixel
 */
export function blankCanvas(canvas, width, height, density) {
  canvas.width = Math.round(width * density);
  canvas.height = Math.round(height * density);
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  ctx.fillStyle = currentTheme()("card");
  ctx.fillRect(0, 0, canvas.width, canvas.height);
  ctx.scale(density, density);
  return ctx;
}

/**
 * The step of 1, 2 or 5 times a power of ten that is at least `min`.
 * @param {number} min
 */
export function roundStep(min) {
  const power = 10 ** Math.floor(Math.log10(min));
  return power * ([1, 2, 5].find((step) => step * power >= min) ?? 10);
}
