// Loads data that polling does not supply. The response to a superseded request is discarded.

import { t } from "./i18n.js";
import { liveState } from "./polling.js";
import { renderHint, renderNotice } from "./widgets.js";

export function createLoader(fetchData, onSettled) {
  let latestRequestId = 0;
  let loadedKey = null;
  const loader = { data: null, error: null, isLoading: false, reload, update, render, cancel };

  async function reload() {
    const requestId = ++latestRequestId;
    loader.isLoading = true;
    const toResult = (data) => ({ data, error: null });
    const result = await fetchData().then(toResult, (error) => ({ error }));
    if (requestId !== latestRequestId) return;
    Object.assign(loader, result, { isLoading: false });
    onSettled();
  }

  /** Reloads, unless `dependencies` are given and equal those of the last successful load. */
  function update(dependencies) {
    const key = JSON.stringify(dependencies);
    // On a slow connection, each poll would otherwise supersede the request in flight.
    if (loader.isLoading || liveState.isOffline || (key && key === loadedKey && !loader.error)) return;
    loadedKey = key;
    reload();
  }

  function render(renderData) {
    const error = loader.error && renderNotice("warning", loader.error.message);
    return [error, loader.data ? renderData(loader.data) : !error && renderHint(t("loading"))];
  }

  function cancel() {
    latestRequestId += 1;
  }

  return loader;
}
