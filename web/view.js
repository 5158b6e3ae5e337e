// The timeline's view state. Controls change it, and it then dispatches a "change" event.

/** @import { Lane, Report, Subject } from "./data.js" */
/** @import { SensorRow } from "./rows.js" */
/** @typedef {{from: number, until: number}} Range in seconds */

/**
 * One GPU, one rank, or the whole run.
 * @typedef {{sensors: SensorRow[], lanes: Lane[]}} Focus
 */

export const WHOLE_RUN = "Everything";
const FIRST_SENSORS = 8;
const MIN_RANGE_S = 1e-6;

/**
 * @param {Report} report
 * @returns {Map<string, Focus>}
 */
function focusesOf({ sensors, lanes, curves }) {
  const drawn = new Set(curves.map((curve) => curve.sensor));
  const counted = sensors.filter((sensor) => sensor.counted || sensor.part);
  const first = (counted.length ? counted : [...drawn]).slice(0, FIRST_SENSORS);
  const focuses = new Map([[WHOLE_RUN, { sensors: first, lanes }]]);
  /** @type {Map<string, Lane[]>} */
  const processes = new Map(lanes.map((lane) => [lane.process, []]));
  for (const lane of lanes) processes.get(lane.process)?.push(lane);

  for (const sensor of drawn.size > 1 ? drawn : []) {
    const users = new Set(lanes.filter((l) => l.sensor === sensor).map((l) => l.process));
    // Its streams, and the threads of the processes that used them. Without streams, all threads.
    const own = lanes.filter((l) =>
      l.sensor ? l.sensor === sensor : !users.size || users.has(l.process),
    );
    focuses.set(sensor.name, { sensors: [sensor], lanes: own });
  }
  for (const [process, own] of processes.size > 1 ? processes : []) {
    const used = new Set(own.flatMap((lane) => lane.sensor ?? []));
    focuses.set(process, { sensors: used.size ? [...used] : first, lanes: own });
  }
  return focuses;
}

export class View extends EventTarget {
  /** @param {Report} report */
  constructor(report) {
    super();
    const { since_s, seconds, lanes } = report;
    /** @type {Range} */
    this.whole = { from: since_s, until: since_s + Math.max(seconds, MIN_RANGE_S) };
    this.range = this.whole;
    /** @type {Range | undefined} */
    this.selection = undefined;
    /** @type {Set<Subject> | undefined} */
    this.highlighted = undefined;
    this.kinds = new Set(
      lanes.length ? ["measured", "fitted"] : ["measured", "instant", "average", "temperature"],
    );
    this.focuses = focusesOf(report);
    this.focus = WHOLE_RUN;
    this.sensors = new Set(this.focuses.get(WHOLE_RUN)?.sensors);
    this.lanes = lanes;
    this.changePending = false;
  }

  /** Notifies the listeners, at most once per animation frame. */
  changed() {
    if (this.changePending) return;
    this.changePending = true;
    requestAnimationFrame(() => {
      this.changePending = false;
      this.dispatchEvent(new Event("change"));
    });
  }

  /** @param {() => void} listener called now, and after each change */
  follow(listener) {
    this.addEventListener("change", listener);
    listener();
  }

  get length() {
    return this.range.until - this.range.from;
  }

  /**
   * Shows a range, moved and cut so that it lies within the run.
   * @param {Range} range
   */
  show({ from, until }) {
    const { whole } = this;
    const length = Math.min(Math.max(until - from, MIN_RANGE_S), whole.until - whole.from);
    const start = Math.max(Math.min(from, whole.until - length), whole.from);
    this.range = { from: start, until: start + length };
    this.changed();
  }

  /**
   * @param {number} factor above 1 to zoom in
   * @param {number} pivot the time that stays in place
   */
  zoom(factor, pivot = this.range.from + this.length / 2) {
    const allowed = Math.min(factor, this.length / MIN_RANGE_S);
    const from = pivot - (pivot - this.range.from) / allowed;
    this.show({ from, until: from + this.length / allowed });
  }

  /** @param {number} seconds */
  pan(seconds) {
    this.show({ from: this.range.from + seconds, until: this.range.until + seconds });
  }

  /**
   * Selects between two times in either order. Equal times select nothing.
   * @param {number} a
   * @param {number} b
   */
  select(a, b) {
    const from = Math.max(Math.min(a, b), this.whole.from);
    const until = Math.min(Math.max(a, b), this.whole.until);
    this.selection = from < until ? { from, until } : undefined;
    this.changed();
  }

  /** @param {Set<Subject> | undefined} subjects */
  highlight(subjects) {
    this.highlighted = subjects;
    this.changed();
  }

  /** @param {string} name */
  focusOn(name) {
    const focus = this.focuses.get(name);
    if (!focus) return;
    this.focus = name;
    this.sensors = new Set(focus.sensors);
    this.lanes = focus.lanes;
    this.changed();
  }

  /**
   * @template T
   * @param {Set<T>} shown the view's kinds or its sensors
   * @param {T} member
   */
  toggle(shown, member) {
    if (!shown.delete(member)) shown.add(member);
    this.changed();
  }

  /** A stream is hidden along with its GPU's curve, if it has one. */
  shownLanes() {
    return this.lanes.filter((lane) => !lane.sensor?.source || this.sensors.has(lane.sensor));
  }
}
