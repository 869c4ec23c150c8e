// Tables, which become lists of cards on a phone. The order and the page are kept in the URL.

const PAGE_ROWS = 100;

/**
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows
 * @param {{ sort?: string, ascending?: string }} order
 */
function table(columns, rows, { sort, ascending } = {}) {
  /** @param {Column<Row>} column */
  function heading({ title, isNumber, sort: key }) {
    const align = isNumber ? "number" : "";
    if (!key) return h("th", { class: align }, title);
    const isCurrent = key === sort;
    const change = () => setQuery({ sort: key, ascending: (isCurrent ? !ascending : !isNumber) ? "true" : "", page: "" });
    return h("th", { class: `${align} sortable`, "aria-sort": isCurrent ? (ascending ? "ascending" : "descending") : "none" }, button(title, change));
  }
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(({ title, show, isNumber }) => h("td", { class: isNumber ? "number" : "", "data-title": title }, h("div", null, show(row))));
  return h(
    "table",
    { class: "card" },
    h("thead", null, h("tr", null, columns.map(heading))),
    h("tbody", null, rows.map((row) => h("tr", null, cells(row)))),
  );
}

/** @param {Place} place */
const pageNumber = (place) => Math.max(0, Math.floor(Number(place.query.page)) || 0);

/** @param {number} page @param {boolean} hasMore */
function pager(page, hasMore) {
  /** @param {string} text @param {number} target @param {boolean} isEnabled */
  const step = (text, target, isEnabled) => h("button", { disabled: !isEnabled, onClick: () => setQuery({ page: target ? String(target) : "" }) }, text);
  return (page > 0 || hasMore) && h("nav", { class: "pager", "aria-label": "Pages" }, step("Previous", page - 1, page > 0), `Page ${page + 1}`, step("Next", page + 1, hasMore));
}
