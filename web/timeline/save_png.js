// Saves the timeline as a high-resolution PNG for slides, with a legend and without the controls.

import { element } from "../dom.js";
import { curveTitle } from "./controls.js";
import { layOut } from "./layout.js";
import { measureLanes } from "./measure.js";
import { paintChart } from "./paint.js";
import { GUTTER_PX, Surface, blankCanvas } from "./surface.js";

/** @import { Report } from "../data.js" */
/** @import { View } from "../view.js" */

const SLIDE_WIDTH_PX = 1280;
const SLIDE_DENSITY = 3;
const SLIDE_MARGIN_PX = 16;
const LEGEND_COLUMNS = 4;
const LEGEND_LINE_PX = 18;

/**
 * What each colour in view stands for.
 * @param {import("./layout.js").Layout} layout
 * @param {View} view
 */
function legendOf({ plots, lanes }, view) {
  const curves = plots.flatMap((plot) => plot.curves);
  const streams = lanes.map((band) => band.lane).filter((lane) => lane.has_kernels);
  const kernels = measureLanes(streams, view.range)
    .map(({ subject }) => subject)
    .filter((subject) => view.highlighted?.has(subject) ?? true)
    .sort((a, b) => a.colour.localeCompare(b.colour));
  const entries = new Map(curves.map((curve) => [curve.kind, curveTitle(curve)]));
  for (const { colour, row } of kernels) {
    entries.set(colour, colour === "other" ? "other kernels" : (row?.brief ?? ""));
  }
  return [...entries];
}

/**
 * @param {Report} report
 * @param {View} view
 */
export function savePng(report, view) {
  const layout = layOut(report, view);
  const legend = legendOf(layout, view);
  const legendTop = layout.overview.top + LEGEND_LINE_PX / 2;
  const height = legendTop + Math.ceil(legend.length / LEGEND_COLUMNS) * LEGEND_LINE_PX;
  const canvas = element("canvas");
  const ctx = blankCanvas(canvas, SLIDE_WIDTH_PX, height, SLIDE_DENSITY);
  const surface = new Surface(ctx, SLIDE_WIDTH_PX - SLIDE_MARGIN_PX, view.range);
  paintChart(surface, layout, view);
  legend.forEach(([colour, text], i) => {
    const x = GUTTER_PX + ((i % LEGEND_COLUMNS) * surface.columns) / LEGEND_COLUMNS;
    const y = legendTop + Math.floor(i / LEGEND_COLUMNS) * LEGEND_LINE_PX;
    surface.useColour(colour).fillRect(x, y - 5, 10, 10);
    surface.write(text, x + 16, y, { colour: "ink", font: "10.5px", family: "mono" });
  });
  const download = `${report.folder.replace(/\.erg$/, "")}.png`;
  element("a", { href: canvas.toDataURL("image/png"), download }).click();
}
