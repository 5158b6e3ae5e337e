// Builds the flame graph's trees: call paths, regions and kernels.

import { regionColour } from "./colours.js";
import {
  formatCount,
  formatCounted,
  formatMargin,
  formatSeconds,
  formatSi,
  joinKnown,
} from "./format.js";
import { sumOf } from "./rows.js";

/** @import { Report, Subject } from "./data.js" */
/** @import { Estimate, TreeRow } from "./rows.js" */

/**
 * @typedef {Subject & {
 *   joules: number, margin: string, details: string, children: Frame[], parent?: Frame,
 * }} Frame
 */

// Kinds of row.
const COUNTING_LAUNCHES = ["function", "inlined", "python", "backward", "operation", "outside"];

/**
 * @param {Subject} subject
 * @param {Estimate & Partial<TreeRow>} row
 * @returns {Frame}
 */
function frameOf(subject, row) {
  const part = (joules = NaN, what = "") => joules > 0 && `${formatSi(joules, "J")} ${what}`;
  const lostSeconds = row.throttle_loss_seconds ?? NaN;
  const details = joinKnown(
    row.calls > 0 &&
      (COUNTING_LAUNCHES.includes(row.kind ?? "")
        ? `launches: ${formatCount(row.calls)}`
        : formatCounted(row.calls, "call")),
    formatSeconds(row.seconds),
    row.self_joules !== row.joules && part(row.self_joules, "itself"),
    part(row.waiting_joules, "with the GPU waiting"),
    part(row.cpu_joules, "on the host"),
    part(row.joules_per_unit, `per ${row.unit}`),
    part(row.roofline_joules, "by the roofline model"),
    lostSeconds > 0 &&
      `${formatSeconds(lostSeconds)} lost to throttling, at ${formatCount(row.mean_sm_mhz ?? NaN)} MHz`,
    row.basis === "borrowed" && "powers borrowed from another recording",
  );
  const margin = row.basis === "split" ? "~ split by time" : formatMargin(row);
  return { ...subject, joules: row.joules, margin, details, children: [] };
}

/**
 * @param {Frame} parent
 * @param {Frame} child
 */
function addChild(parent, child) {
  child.parent = parent;
  parent.children.push(child);
}

/**
 * A frame that is only the sum of others.
 * @param {string} name
 * @param {string} colour
 * @param {Frame[]} children
 */
function sumFrame(name, colour, children) {
  const joules = sumOf(children, (child) => child.joules);
  /** @type {Frame} */
  const frame = { name, short: name, colour, joules, margin: "", details: "", children: [] };
  for (const child of children) addChild(frame, child);
  return frame;
}

/**
 * @param {Report} report
 * @param {TreeRow[]} rows parents first
 */
function treeOfRows({ subjects }, rows) {
  const colours = new Map(subjects.map((subject) => [subject.name, subject.colour]));
  /** @type {Frame[]} */
  const roots = [];
  /** @type {Frame[]} */
  const path = [];
  for (const row of rows) {
    const own = row.kind === "outside" ? "other" : regionColour(row.depth);
    const colour = row.is_work ? (colours.get(row.name) ?? own) : "outside";
    const frame = frameOf({ name: row.name, short: row.short, colour }, row);
    if (row.depth) addChild(path[row.depth - 1], frame);
    else roots.push(frame);
    path[row.depth] = frame;
  }
  return sumFrame("all", "outside", roots);
}

/**
 * Instances of one template share a frame, and so does all that is outside kernels.
 * @param {Report} report
 */
function treeOfKernels({ kernels, subjects }) {
  /** @type {Map<string, Frame[]>} */
  const families = new Map();
  kernels.forEach((row, i) => {
    const family = row.is_work
      ? row.short.replace(/<.*/, "").replace(/.*::/, "")
      : "outside kernels";
    if (!families.has(family)) families.set(family, []);
    families.get(family)?.push(frameOf(subjects[i], row));
  });
  const frames = [...families].map(([family, members], i) => {
    const colour = members[0].row?.is_work ? regionColour(i) : "outside";
    return members.length > 1 ? sumFrame(family, colour, members) : members[0];
  });
  return sumFrame(
    "all",
    "outside",
    frames.sort((a, b) => (b.joules || 0) - (a.joules || 0)),
  );
}

/**
 * The trees that have energy in this recording, the most detailed first.
 * @param {Report} report
 * @returns {{title: string, root: Frame}[]}
 */
export function treesOf(report) {
  return [
    { title: "Call paths", root: treeOfRows(report, report.callpaths) },
    { title: "Regions", root: treeOfRows(report, report.regions) },
    { title: "Kernels", root: treeOfKernels(report) },
  ].filter(({ root }) => root.children.some((c) => c.joules > 0 && c.colour !== "outside"));
}
