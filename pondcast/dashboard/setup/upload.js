// The import section. A file is stored only after the user confirms the report of its dry run.

import { buildFarmUrl, fetchJson } from "../lib/api.js";
import { renderActions, renderPrimaryButton } from "../lib/buttons.js";
import { h, patchDom } from "../lib/dom.js";
import { buildOptions, readFormValues, renderField } from "../lib/fields.js";
import { t } from "../lib/i18n.js";
import { liveState, refreshState } from "../lib/polling.js";
import { renderHint, renderNotice, renderPanel } from "../lib/widgets.js";
import { renderImportReport } from "./upload-report.js";
import { buildPondField } from "./widgets.js";

// Allows for a large file on a slow connection.
const UPLOAD_TIMEOUT_SECONDS = 3600;

export const requiredRole = "operator";

export function mount(element) {
  const output = h("div.stack", { "aria-live": "polite" });
  const form = h(
    "form.stack",
    { onsubmit: (event) => (event.preventDefault(), uploadFile(true)), onchange, oninput: clearPreview },
    renderHint(t("uploadIntro")),
    renderField({ name: "file", type: "file", required: true }),
    renderField(buildPondField({ hint: t("uploadPondHint") })),
    h("details", h("summary", t("moreOptions")), h("div.stack", buildOptionFields().map(renderField))),
    renderActions(h("button", t("preview"))),
  );
  let latestRequestId = 0;

  /** A preview is valid only for the file and options of its request. */
  function clearPreview() {
    latestRequestId += 1;
    patchDom(output);
  }

  function onchange({ target }) {
    if (target.type === "file" && target.files.length) uploadFile(true);
  }

  function renderConfirmButton(count) {
    const label = t("importCount", { count, formatted: count.toLocaleString("en") });
    return count > 0 && renderPrimaryButton(label, () => uploadFile(false));
  }

  async function uploadFile(dryRun) {
    const requestId = ++latestRequestId;
    const showResult = (content) => (requestId === latestRequestId || !dryRun) && patchDom(output, content);
    const { file, columns, ...options } = readFormValues(form);
    const query = { ...options, column: columns?.split(";").map((column) => column.trim()), dry_run: dryRun };
    patchDom(output, renderNotice("stale", t(dryRun ? "checking" : "storing", { name: file.name })));
    try {
      const url = buildFarmUrl("/import", query);
      const report = await fetchJson("POST", url, { body: file, timeoutSeconds: UPLOAD_TIMEOUT_SECONDS });
      showResult(renderImportReport(report, dryRun && renderConfirmButton(report.readings)));
      if (!dryRun) refreshState();
    } catch (error) {
      showResult(renderNotice("critical", error.message));
    }
    // On a phone, the form fills the viewport.
    if (requestId === latestRequestId) output.firstChild?.firstChild.scrollIntoView({ block: "center" });
  }

  element.append(renderPanel(t("section.upload"), null, form), output);
  // A live update would overwrite the user's input.
  return { update() {} };
}

function buildOptionFields() {
  const listOptions = (prefix, ...values) => [["", t("automatic")], ...buildOptions(prefix, values)];
  const fields = [
    { name: "probe" },
    { name: "timezone", label: t("farm.timezone"), placeholder: liveState.farm.timezone },
    { name: "date_order", label: t("dateOrder"), options: listOptions("dateOrder", "dmy", "mdy", "ymd") },
    { name: "decimal", options: listOptions("decimal", "point", "comma") },
    { name: "encoding", suggestions: ["utf-8", "gb18030", "big5", "cp1252"] },
    { name: "sheet" },
  ];
  return [
    { group: t("parsingOptions"), fields },
    { name: "columns", hint: t("columnsHint") },
    { name: "replace", type: "checkbox" },
  ];
}
