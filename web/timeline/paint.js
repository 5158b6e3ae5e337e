// Paints the whole timeline, on the screen or for a file.

import { formatInstant } from "../format.js";
import { drawLane } from "./lanes.js";
import { drawPlot, drawOutline } from "./plots.js";
import { GUTTER_PX, roundStep } from "./surface.js";

/** @import { View } from "../view.js" */
/** @import { Layout } from "./layout.js" */
/** @import { Surface } from "./surface.js" */

const TIME_TICK_PITCH_PX = 90;

/**
 * @param {Surface} surface
 * @param {number} top
 */
function drawTimeAxis(surface, top) {
  const step = roundStep(TIME_TICK_PITCH_PX * surface.columnSeconds);
  for (let i = Math.ceil(surface.range.from / step); i * step <= surface.range.until; i++) {
    const x = Math.round(surface.xOf(i * step));
    const align = x > surface.width - TIME_TICK_PITCH_PX / 3 ? "right" : "center";
    surface.useColour("quiet", 0.6).fillRect(x, top, 1, 4);
    surface.write(`${formatInstant(i * step, step)} s`, x, top + 14, { align });
  }
}

/**
 * The whole run, with a frame around the part in view.
 * @param {Surface} surface across the whole run
 * @param {Layout} layout
 * @param {View} view
 */
export function paintOverview(surface, { overview, plots }, view) {
  const { top, height } = overview;
  surface.write("whole run", GUTTER_PX - 10, top + height / 2, { align: "right", font: "11px" });
  surface.useColour("wash").fillRect(GUTTER_PX, top, surface.columns, height);
  if (plots.length) drawOutline(surface, plots[0].curves[0], overview);
  const width = Math.max(view.length / surface.columnSeconds, 3);
  if (width > surface.columns - 1) return;
  const left = Math.min(surface.xOf(view.range.from), surface.width - width);
  surface.useColour("accent", 0.15).fillRect(left, top, width, height);
  surface.ctx.lineWidth = 1;
  surface.useColour("accent").strokeRect(left + 0.5, top + 0.5, width - 1, height - 1);
}

/**
 * @param {Surface} surface
 * @param {import("../view.js").Range} selection
 * @param {number} bottom
 */
function drawSelection(surface, selection, bottom) {
  const [left, right] = [selection.from, selection.until].map((time) => {
    return Math.round(Math.min(Math.max(surface.xOf(time), -1), surface.width + 1));
  });
  surface.within([GUTTER_PX, 0, surface.columns, bottom], () => {
    surface.useColour("accent", 0.1).fillRect(left, 0, right - left, bottom);
    for (const x of [left, right]) surface.useColour("accent").fillRect(x, 0, 1, bottom);
  });
}

/**
 * Paints everything except the overview.
 * @param {Surface} surface
 * @param {Layout} layout
 * @param {View} view
 */
export function paintChart(surface, layout, view) {
  for (const plot of layout.plots) drawPlot(surface, plot, layout.plots);
  for (const band of layout.lanes) drawLane(surface, band, view.highlighted);
  for (const { top, text, remark } of layout.headings) {
    const used = surface.write(text, GUTTER_PX, top + 14, { colour: "ink", font: "600 12.5px" });
    surface.write(remark, GUTTER_PX + used + 8, top + 14, { font: "12.5px" });
  }
  drawTimeAxis(surface, layout.axisTop);
  if (view.selection) drawSelection(surface, view.selection, layout.axisTop);
}
