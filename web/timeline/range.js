// The figures below the timeline: for the selection or, without one, for what is in view.

import { byId, element, inputById, subjectLabel } from "../dom.js";
import { formatCount, formatInstant, formatSeconds, formatSi } from "../format.js";
import { maxOf, sumOf } from "../rows.js";
import { measureCurve, measureLanes } from "./measure.js";

/** @import { Report } from "../data.js" */
/** @import { Range, View } from "../view.js" */

const MAX_RANGE_KERNELS = 5;
const RANGE_STEPS = 10000; // that the fields can tell apart

/**
 * @param {string[]} titles
 * @param {(Node | string)[][]} rows
 */
function plainTable(titles, rows) {
  /** @type {(tag: "th" | "td", cells: (Node | string)[]) => HTMLElement} */
  const line = (tag, cells) => {
    return element(
      "tr",
      {},
      ...cells.map((cell, i) => element(tag, i ? {} : { class: "lead" }, cell)),
    );
  };
  const body = element("tbody", {}, ...rows.map((cells) => line("td", cells)));
  return rows.length ? element("table", {}, element("thead", {}, line("th", titles)), body) : "";
}

/**
 * @param {Report} report
 * @param {View} view
 * @param {Range} range
 */
function sensorsIn({ curves }, view, range) {
  const measured = curves
    .filter((curve) => curve.kind === "measured" && view.sensors.has(curve.sensor))
    .map((curve) => ({ sensor: curve.sensor, ...measureCurve(curve, range) }));
  const rows = measured.map(({ sensor, area, mean, high }) => {
    const name = element("div", { class: "name" }, sensor.name);
    // Between two reads of a counter, their jitter would look like a peak.
    const peak = sensor.source === "energy_mj" ? NaN : high;
    return [name, formatSi(area, "J"), formatSi(mean, "W"), formatSi(peak, "W")];
  });
  const counted = measured.filter(({ sensor }) => sensor.counted);
  if (counted.length > 1) {
    const joules = sumOf(counted, (m) => m.area);
    const watts = joules / maxOf(counted, (m) => m.seconds);
    const title = counted.length < measured.length ? "Those counted" : "Together";
    rows.push([title, formatSi(joules, "J"), formatSi(watts, "W"), ""]);
  }
  return plainTable(["Sensor", "Energy", "Mean", "Peak"], rows);
}

/**
 * @param {Report} report
 * @param {View} view
 * @param {Range} range
 * @param {string[]} ends the range, as the fields give it
 */
function kernelsIn(report, view, range, [from, until]) {
  const streams = view.shownLanes().filter((lane) => lane.has_kernels);
  // The mean power of [replay] includes the idle part of holds, so it does not fit its launches.
  const sums = measureLanes(streams, range).filter((sum) => sum.subject.row?.kind !== "replay");
  const ran = sums.map((sum) => {
    const { row } = sum.subject;
    // The lanes hold every launch group in full, but a row counts their overlap once.
    const counted = row?.overlap_seconds ? row.seconds / (row.seconds + row.overlap_seconds) : 1;
    const seconds = counted * sum.seconds;
    return { ...sum, seconds, joules: seconds * (row?.watts ?? NaN) };
  });
  if (!ran.length) return [];
  ran.sort((a, b) => (b.joules || 0) - (a.joules || 0));
  const about = report.lane_bin_s || report.has_unnamed ? "≈ " : "";
  const rows = ran
    .slice(0, MAX_RANGE_KERNELS)
    .map(({ subject, calls, seconds, joules }) => [
      subjectLabel(subject),
      about + formatCount(calls),
      about + formatSeconds(seconds),
      Number.isNaN(joules) ? "" : `≈ ${formatSi(joules, "J")}`,
    ]);
  const command = element("code", {}, `ergtrace report --since ${from} --until ${until}`);
  return [
    plainTable(["Largest kernels here", "Calls", "Time", "Energy"], rows),
    element(
      "p",
      { class: "hint" },
      "Energy at each kernel's mean power. To fit this range: ",
      command,
    ),
  ];
}

/**
 * @param {Report} report
 * @param {View} view
 */
export function showRange(report, view) {
  const fields = [inputById("range-from"), inputById("range-until")];
  const select = () => view.select(fields[0].valueAsNumber, fields[1].valueAsNumber);
  byId("range-form").addEventListener("change", select);
  byId("range-form").addEventListener("submit", (event) => {
    event.preventDefault();
    select();
    view.show(view.selection ?? view.range);
  });

  view.follow(() => {
    const range = view.selection ?? view.range;
    const step = (range.until - range.from) / RANGE_STEPS;
    const ends = [range.from, range.until].map((time) => formatInstant(time, step));
    // Do not overwrite the fields while the user is typing in them.
    if (!fields.some((field) => field === document.activeElement)) {
      fields.forEach((field, i) => (field.value = ends[i]));
    }
    byId("range-title").textContent = view.selection ? "Selected" : "In view";
    byId("range-sensors").replaceChildren(sensorsIn(report, view, range));
    byId("range-kernels").replaceChildren(...kernelsIn(report, view, range, ends));
  });
}
