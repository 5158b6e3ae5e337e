// The findings of `ergtrace advise`. Each opens to show its evidence and its remedy.

import { byId, element } from "./dom.js";

/** @import { Report } from "./data.js" */

/** @param {Report} report */
export function showAdvice({ findings }) {
  byId("advice").hidden = !findings.length;
  for (const [index, { title, saving, evidence, remedy }] of findings.entries()) {
    const details = element(
      "details",
      {},
      element(
        "summary",
        {},
        element("strong", {}, title),
        element("span", { class: "quiet" }, `could save ${saving}`),
      ),
      element("p", { class: "quiet" }, evidence),
      element("p", {}, remedy),
    );
    details.open = index === 0;
    byId("findings").append(element("li", {}, details));
  }
}
