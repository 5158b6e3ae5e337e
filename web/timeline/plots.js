// Draws curves. Where a pixel holds several readings, a line gives their mean and a band their
// extremes, so that the shortest spike shows at any zoom.

import { formatCount, formatSi } from "../format.js";
import { maxOf } from "../rows.js";
import { countUpTo, measureCurve } from "./measure.js";
import { GUTTER_PX, roundStep } from "./surface.js";

/** @import { Curve } from "../data.js" */
/** @import { Band, Plot } from "./layout.js" */
/** @import { Surface } from "./surface.js" */

/** @typedef {{x: number, mean: number, low: number, high: number}} Point */

const GAP_PERIODS = 8; // as in src/power/sensor_stats.c
const TICK_PITCH_PX = 44;
const FITTED_DASHES_PX = [4, 3]; // where the fit is good, the measured line shows between them
const HEADROOM = 1.04;
const MAX_LIMIT_RATIO = 1.35; // times the peak: a limit further up would flatten the curve

/**
 * Readings further apart than this are not joined by a line.
 * @param {Curve} curve
 */
function longestStep({ kind, sensor, bin_s }) {
  const hasGaps = kind === "fitted" || (kind === "measured" && sensor.gap_seconds > 0);
  return hasGaps ? Math.max(GAP_PERIODS * sensor.period_s, 2 * bin_s) : Infinity;
}

/**
 * The readings from `first` to `last`, as they are.
 * @param {Surface} surface
 * @param {Curve} curve
 * @param {number} first
 * @param {number} last
 */
function pointsOfReadings(surface, { times, values, holds }, first, last) {
  /** @type {Point[]} */
  const points = [];
  const add = (/** @type {number} */ time, /** @type {number} */ mean) => {
    points.push({ x: surface.xOf(time), mean, low: mean, high: mean });
  };
  for (let i = first; i <= last; i++) {
    if (holds && i > first) add(times[i], values[i - 1]);
    add(times[i], values[i]);
  }
  return points;
}

/**
 * The readings from `first` to `last`, aggregated for each column of pixels.
 * @param {Surface} surface
 * @param {Curve} curve
 * @param {number} first
 * @param {number} last
 */
function pointsOfColumns(surface, curve, first, last) {
  /** @type {Point[]} */
  const points = [];
  const end = Math.min(surface.xOf(curve.times[last]), surface.width);
  for (let x = Math.max(Math.floor(surface.xOf(curve.times[first])), GUTTER_PX); x < end; x++) {
    const column = measureCurve(curve, { from: surface.timeAt(x), until: surface.timeAt(x + 1) });
    if (!Number.isNaN(column.mean)) points.push({ x: x + 0.5, ...column });
  }
  return points;
}

/**
 * The visible part of a curve, split into segments at its gaps.
 * @param {Surface} surface
 * @param {Curve} curve
 */
function segmentsOf(surface, curve) {
  const { times } = curve;
  const begin = Math.max(countUpTo(times, surface.range.from) - 1, 0);
  const end = Math.min(countUpTo(times, surface.range.until), times.length - 1);
  const crowded = end - begin > surface.columns || curve.bin_s > 0;
  const longest = Math.max(longestStep(curve), 2 * surface.columnSeconds);
  const segments = [];
  for (let first = begin, i = begin; i <= end; i++) {
    if (i < end && times[i + 1] - times[i] <= longest) continue;
    segments.push((crowded ? pointsOfColumns : pointsOfReadings)(surface, curve, first, i));
    first = i + 1;
  }
  return segments.filter((points) => points.length);
}

/**
 * @param {Surface} surface
 * @param {Curve} curve
 * @param {Band} band
 * @param {(value: number) => number} yOf
 */
function drawCurve(surface, curve, band, yOf) {
  const { kind } = curve;
  const bottom = band.top + band.height;
  for (const points of segmentsOf(surface, curve)) {
    const [line, extremes] = [new Path2D(), new Path2D()];
    for (const { x, mean, low, high } of points) {
      line.lineTo(x, yOf(mean));
      if (high > low) extremes.rect(x - 1, yOf(high), 2, yOf(low) - yOf(high));
    }
    if (kind === "measured") {
      const area = new Path2D(line);
      area.lineTo(points[points.length - 1].x, bottom);
      area.lineTo(points[0].x, bottom);
      surface.useColour(kind, 0.16).fill(area);
    }
    if (kind !== "fitted") surface.useColour(kind, 0.5).fill(extremes);
    const ctx = surface.useColour(kind);
    ctx.lineJoin = "round";
    ctx.lineWidth = kind === "measured" ? 2 : 1.25;
    ctx.setLineDash(kind === "fitted" ? FITTED_DASHES_PX : []);
    ctx.stroke(line);
  }
}

/**
 * A scale fits the whole run, so that it stays put under zooming and panning. It also fits the
 * sensors of the same scope, so that GPUs can be compared by eye.
 * @param {Plot} plot
 * @param {Plot[]} plots all that are shown
 */
function scaleOfPlot({ curves, unit, height }, plots) {
  const alike = plots
    .flatMap((plot) => (plot.unit === unit ? plot.curves : []))
    .filter((curve) => curve.sensor.scope === curves[0].sensor.scope);
  const peak = maxOf(alike, (curve) => curve.high) || 1;
  const { limit_watts } = curves[0].sensor;
  const limit = unit === "W" && limit_watts < MAX_LIMIT_RATIO * peak ? limit_watts : NaN;
  if (unit === "W") {
    const high = HEADROOM * Math.max(peak, limit || 0);
    return { low: 0, high, limit, step: roundStep((high * TICK_PITCH_PX) / height / 1.5) };
  }
  const lowest = Math.min(...alike.map((curve) => curve.low));
  const grain = roundStep(Math.max(peak - lowest, 10) / 5);
  const low = grain * (Math.ceil(lowest / grain) - 1);
  const high = grain * (Math.floor(peak / grain) + 1);
  return { low, high, limit, step: high - low };
}

/**
 * @param {Surface} surface
 * @param {Plot} plot
 * @param {Plot[]} plots all that are shown
 */
export function drawPlot(surface, plot, plots) {
  const { top, height, unit } = plot;
  const { low, high, step, limit } = scaleOfPlot(plot, plots);
  const yOf = (/** @type {number} */ value) => top + height * (1 - (value - low) / (high - low));
  for (let value = low; value <= high; value += step) {
    const y = Math.round(yOf(value));
    const text =
      unit === "W" ? formatSi(value, unit).replace(/\.0+ /, " ") : `${formatCount(value)} ${unit}`;
    surface.useColour("rule").fillRect(GUTTER_PX, y, surface.columns, 1);
    surface.write(text, GUTTER_PX - 10, y, { align: "right" });
  }
  surface.within([GUTTER_PX, top - 1, surface.columns, height + 2], () => {
    for (const curve of plot.curves) drawCurve(surface, curve, plot, yOf);
  });
  if (Number.isNaN(limit)) return;
  const y = Math.round(yOf(limit));
  const ctx = surface.useColour("quiet", 0.8);
  for (let x = GUTTER_PX; x < surface.width; x += 8) ctx.fillRect(x, y, 4, 1);
  surface.write(`limit ${formatSi(limit, "W")}`, surface.width - 2, y - 8, { align: "right" });
}

/**
 * A curve's outline, without a scale.
 * @param {Surface} surface
 * @param {Curve} curve
 * @param {Band} band
 */
export function drawOutline(surface, curve, { top, height }) {
  const points = pointsOfColumns(surface, curve, 0, curve.times.length - 1);
  const peak = maxOf(points, (point) => point.high) * HEADROOM;
  const ctx = surface.useColour("other", 0.6);
  for (const { x, high } of points) ctx.fillRect(x - 0.5, top + height, 1, (-height * high) / peak);
}
