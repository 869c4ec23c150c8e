// Starts the report or the dashboard, depending on the data in the page.

/** @type {SessionPage[] | { is_local: boolean }} */
const DATA = JSON.parse(document.getElementById("data")?.textContent ?? "[]");
const MAIN = /** @type {HTMLElement} */ (document.querySelector("main"));

if (Array.isArray(DATA)) {
  preact.render(h(Report, { sessions: DATA }), MAIN);
} else {
  takeLinkKey();
  // Opening a new link in the same tab does not load the page again.
  addEventListener("hashchange", () => {
    takeLinkKey();
    refreshNow();
  });
  preact.render(h(Dashboard, { isLocal: DATA.is_local }), MAIN);
}
