// Sums over any range of time, of curves and of lanes.

/** @import { Curve, Lane, Subject, Track } from "../data.js" */
/** @import { Range } from "../view.js" */

/**
 * The number of items that are not above `value`.
 * @param {Float64Array} sorted
 * @param {number} value
 */
export function countUpTo(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * NaN outside the curve.
 * @param {Curve} curve
 * @param {number} time
 */
export function valueAt({ times, values, holds }, time) {
  const i = countUpTo(times, time) - 1;
  if (i < 0 || time > times[times.length - 1]) return NaN;
  if (holds || time === times[i]) return values[i];
  return values[i] + ((values[i + 1] - values[i]) * (time - times[i])) / (times[i + 1] - times[i]);
}

/**
 * The area between two points is known exactly. A part of it follows the line's shape.
 * @param {Curve} curve
 * @param {number} time within the curve
 */
function areaUntil(curve, time) {
  const { times, values, areas, holds } = curve;
  const i = countUpTo(times, time) - 1;
  if (i + 1 === times.length) return areas[i];
  const shape = holds ? 1 : (values[i] + valueAt(curve, time)) / (values[i] + values[i + 1]) || 1;
  const part = (shape * (time - times[i])) / (times[i + 1] - times[i]);
  return areas[i] + part * (areas[i + 1] - areas[i]);
}

/**
 * A curve's statistics over the part of the range that it covers. All NaN if there is none.
 * @param {Curve} curve
 * @param {Range} range
 */
export function measureCurve(curve, range) {
  const { times, values } = curve;
  const from = Math.max(range.from, times[0]);
  const until = Math.min(range.until, times[times.length - 1]);
  if (!(from < until)) return { seconds: NaN, area: NaN, mean: NaN, low: NaN, high: NaN };
  const ends = [valueAt(curve, from), valueAt(curve, until)];
  let [low, high] = [Math.min(...ends), Math.max(...ends)];
  for (let i = countUpTo(times, from); times[i] < until; i++) {
    low = Math.min(low, values[i]);
    high = Math.max(high, values[i]);
  }
  const area = areaUntil(curve, until) - areaUntil(curve, from);
  return { seconds: until - from, area, mean: area / (until - from), low, high };
}

/**
 * Calls back for each span that overlaps the range, with the overlap.
 * @param {Track} track
 * @param {Range} range
 * @param {(index: number, from: number, until: number) => void} callback
 */
export function eachSpan({ starts, lengths, longest }, range, callback) {
  const end = countUpTo(starts, range.until);
  for (let i = countUpTo(starts, range.from - longest - 1e-9); i < end; i++) {
    const from = Math.max(starts[i], range.from);
    const until = Math.min(starts[i] + lengths[i], range.until);
    if (from < until) callback(i, from, until);
  }
}

/**
 * What ran in a range, the longest first. Calls count where they start, as in the report.
 * @param {Lane[]} lanes
 * @param {Range} range
 */
export function measureLanes(lanes, range) {
  /** @type {Map<Subject, {subject: Subject, calls: number, seconds: number}>} */
  const sums = new Map();
  for (const track of lanes.flatMap((lane) => lane.tracks)) {
    const { subject, starts, lengths, busy, calls } = track;
    const sum = sums.get(subject) ?? { subject, calls: 0, seconds: 0 };
    eachSpan(track, range, (i, from, until) => {
      const part = (until - from) / lengths[i];
      sum.seconds += part * busy[i];
      sum.calls += calls[i] > 1 ? part * calls[i] : calls[i] * Number(starts[i] >= range.from);
    });
    if (sum.seconds > 0) sums.set(subject, sum);
  }
  return [...sums.values()].sort((a, b) => b.seconds - a.seconds);
}
