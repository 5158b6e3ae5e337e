// Puts the timeline's parts together.

import { byId } from "../dom.js";
import { formatSeconds } from "../format.js";
import { maxOf } from "../rows.js";
import { showControls } from "./controls.js";
import { ZOOM_STEP, listenForGestures } from "./gestures.js";
import { layOut } from "./layout.js";
import { paintChart, paintOverview } from "./paint.js";
import { savePng } from "./save_png.js";
import { showRange } from "./range.js";
import { Surface, blankCanvas } from "./surface.js";

/** @import { Report } from "../data.js" */
/** @import { View } from "../view.js" */

/**
 * Describes the detail that was dropped to keep the page small.
 * @param {Report} report
 */
function detailLost({ curves, lane_bin_s, has_unnamed }) {
  const curveBin = maxOf(curves, (curve) => curve.bin_s);
  const losses = [
    curveBin > 0 &&
      `curves keep the lowest and highest reading of every ${formatSeconds(curveBin)}`,
    lane_bin_s > 0 && `lanes merge the calls within every ${formatSeconds(lane_bin_s)}`,
    has_unnamed && "some of their many names are shown as (others)",
  ].filter(Boolean);
  return losses.length
    ? `To keep this file small, ${losses.join(", and ")}. Export with --since and --until for more.`
    : "";
}

/**
 * @param {Report} report
 * @param {View} view
 */
export function showTimeline(report, view) {
  byId("timeline").hidden = !report.curves.length && !report.lanes.length;
  byId("detail").textContent = detailLost(report);
  const canvas = /** @type {HTMLCanvasElement} */ (byId("chart"));
  /** @type {import("./gestures.js").Painted} */
  let painted;
  view.follow(() => {
    const layout = layOut(report, view);
    const ctx = blankCanvas(canvas, canvas.clientWidth, layout.height, devicePixelRatio);
    painted = { layout, surface: new Surface(ctx, canvas.clientWidth, view.range) };
    paintChart(painted.surface, layout, view);
    paintOverview(new Surface(ctx, canvas.clientWidth, view.whole), layout, view);
  });
  new ResizeObserver(() => canvas.clientWidth === painted.surface.width || view.changed()).observe(
    canvas,
  );

  listenForGestures(canvas, view, () => painted);
  byId("zoom-in").addEventListener("click", () => view.zoom(ZOOM_STEP));
  byId("zoom-out").addEventListener("click", () => view.zoom(1 / ZOOM_STEP));
  byId("zoom-reset").addEventListener("click", () => view.show(view.whole));
  byId("save").addEventListener("click", () => savePng(report, view));
  showControls(report, view);
  showRange(report, view);
}
