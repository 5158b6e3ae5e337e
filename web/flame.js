// The flame graph, root at the top. Its frames are buttons, for keyboard navigation.

import { fillStyle } from "./colours.js";
import { button, byId, hideTooltip, showTooltip, subjectLabel } from "./dom.js";
import { formatShare, formatSi, joinKnown } from "./format.js";
import { treesOf } from "./trees.js";

/** @import { Frame } from "./trees.js" */

const FRAME_PITCH_PX = 26;
const MIN_FRAME_WIDTH = 0.001; // of the width
const MIN_NAMED_WIDTH = 0.025;

class Flame {
  /** @param {Frame} root */
  constructor(root) {
    this.root = root;
    this.graph = byId("flame-graph");
    /** @type {Map<Frame, HTMLButtonElement>} */
    this.buttons = new Map();
    this.levels = 0;
    this.draw(root);
  }

  /** @param {Frame} frame */
  describe({ joules, margin }) {
    const share = formatShare(joules / this.root.joules);
    return joinKnown(`${formatSi(joules, "J")} ${margin}`.trim(), share);
  }

  /**
   * @param {Frame} frame
   * @param {number} depth
   * @param {number} left a fraction of the graph's width
   * @param {number} width
   */
  place(frame, depth, left, width) {
    const box = `top: ${depth * FRAME_PITCH_PX}px; left: ${100 * left}%; width: ${100 * width}%;`;
    const made = button(
      {
        class: `frame ${frame.colour}`,
        style: `${box} ${fillStyle(frame.colour)}`,
        tabindex: "-1",
        "aria-label": `${frame.short}: ${this.describe(frame)}`,
      },
      () => this.widen(frame),
      width < MIN_NAMED_WIDTH ? "" : joinKnown(frame.short, formatSi(frame.joules, "J")),
    );
    const lines = () => [subjectLabel(frame), this.describe(frame), frame.details];
    made.onpointermove = (event) => showTooltip(event, lines());
    made.onfocus = () => {
      const { left: clientX, bottom: clientY } = made.getBoundingClientRect();
      showTooltip({ clientX, clientY }, lines());
    };
    made.onpointerleave = made.onblur = hideTooltip;
    made.onkeydown = (event) => this.step(frame, event);
    this.buttons.set(frame, made);
    this.graph.append(made);
    this.levels = Math.max(this.levels, depth + 1);
  }

  /**
   * Zooms to a frame: it and its ancestors get the full width.
   * @param {Frame} widest
   */
  draw(widest) {
    this.buttons.clear();
    this.graph.replaceChildren();
    this.levels = 0;
    const above = [];
    for (let frame = widest.parent; frame; frame = frame.parent) above.unshift(frame);
    above.forEach((frame, depth) => this.place(frame, depth, 0, 1));

    const queue = [{ frame: widest, depth: above.length, left: 0 }];
    for (const { frame, depth, left } of queue) {
      this.place(frame, depth, left, frame.joules / widest.joules);
      let next = left;
      for (const child of frame.children) {
        const width = child.joules / widest.joules || 0;
        if (width >= MIN_FRAME_WIDTH) queue.push({ frame: child, depth: depth + 1, left: next });
        next += width;
      }
    }
    this.graph.style.height = `${this.levels * FRAME_PITCH_PX}px`;
    this.buttons.get(widest)?.setAttribute("tabindex", "0");
  }

  /** @param {Frame} frame */
  widen(frame) {
    this.draw(frame);
    this.buttons.get(frame)?.focus();
  }

  /**
   * @param {Frame} frame
   * @param {KeyboardEvent} event
   */
  step(frame, event) {
    if (event.key === "Escape") this.widen(this.root);
    const drawn = (/** @type {Frame[]} */ frames) => frames.filter((f) => this.buttons.has(f));
    const siblings = drawn(frame.parent?.children ?? []);
    const neighbours = new Map([
      ["ArrowUp", frame.parent],
      ["ArrowDown", drawn(frame.children)[0]],
      ["ArrowLeft", siblings[siblings.indexOf(frame) - 1]],
      ["ArrowRight", siblings[siblings.indexOf(frame) + 1]],
    ]);
    if (!neighbours.has(event.key)) return;
    event.preventDefault();
    this.buttons.get(neighbours.get(event.key) ?? frame)?.focus();
  }
}

/** @param {import("./data.js").Report} report */
export function showFlame(report) {
  const trees = treesOf(report);
  byId("flame").hidden = !trees.length;
  const choices = trees.map(({ title, root }, index) => {
    const choose = () => {
      choices.forEach((choice, i) => choice.setAttribute("aria-pressed", String(i === index)));
      return new Flame(root);
    };
    return button({}, choose, title);
  });
  byId("flame-trees").append(...choices);
  choices[0]?.click();
}
