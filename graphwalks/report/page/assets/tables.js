// Sorting, filtering, paging and downloading of a table.

// A longer table starts with INITIAL_ROW_COUNT rows.
const MAX_UNPAGED_ROW_COUNT = 50;
const INITIAL_ROW_COUNT = 15;
const PAGE_ROW_COUNT = 200;

const collator = new Intl.Collator("en", { numeric: true });

/** Compare numbers, and names that are numbers, by value; other text in natural order. */
function compareCells(first, second) {
  if (typeof first === "number") return first - second || 0;
  const [isFirstText, isSecondText] = [Number.isNaN(+first), Number.isNaN(+second)];
  if (isFirstText && isSecondText) return collator.compare(first, second);
  return isFirstText - isSecondText || first - second || 0;
}

class DataTable {
  /** With `states`, the first column holds their names in `explorer`, as links to the diagram. */
  constructor(element, { caption, columns, states }, explorer) {
    Object.assign(this, { element, caption, columns, states, explorer });
    if (states) columns[0].values = Array.from(states, (state) => explorer.data.names[state]);
    this.sortedRows = getIndices(columns[0].values.length);
    this.filterInput = element.querySelector("input");
    this.filterInput.oninput = () => this.#applyFilter();
    element.querySelector(".download").onclick = () => this.#downloadCsv();
    element.querySelector(".show-more").onclick = () =>
      this.#showRows(this.rowLimit + PAGE_ROW_COUNT);
    this.headers = [...element.querySelectorAll("th")];
    this.headers.forEach((header, index) =>
      header.replaceChildren(createButton(header.textContent, () => this.#sortBy(index))),
    );
    this.#applyFilter();
    const scroller = element.querySelector(".table-scroller");
    new ResizeObserver(() => {
      element.classList.toggle("has-overflow", scroller.scrollWidth > scroller.clientWidth + 1);
    }).observe(scroller);
  }

  /** Sort numbers descending and text ascending, or reverse the order. Empty cells come last. */
  #sortBy(columnIndex) {
    const [{ values }, { ariaSort }] = [this.columns[columnIndex], this.headers[columnIndex]];
    const isAscending = ariaSort ? ariaSort === "descending" : Array.isArray(values);
    for (const header of this.headers) header.ariaSort = null;
    this.headers[columnIndex].ariaSort = isAscending ? "ascending" : "descending";
    this.sortedRows.sort(
      (first, second) =>
        Number.isNaN(values[first]) - Number.isNaN(values[second]) ||
        (isAscending ? 1 : -1) * compareCells(values[first], values[second]),
    );
    this.#applyFilter();
  }

  #applyFilter() {
    const query = normalizeText(this.filterInput.value.trim());
    const textColumns = this.columns.filter(({ values }, index) => !index || Array.isArray(values));
    const isMatch = (row) =>
      textColumns.some(({ values }) => normalizeText(`${values[row]}`).includes(query));
    this.rows = query ? this.sortedRows.filter(isMatch) : this.sortedRows;
    this.#showRows(this.rows.length > MAX_UNPAGED_ROW_COUNT ? INITIAL_ROW_COUNT : Infinity);
  }

  #showRows(rowLimit) {
    this.rowLimit = rowLimit;
    const rows = this.rows.slice(0, rowLimit);
    this.element.querySelector("tbody").replaceChildren(...rows.map((row) => this.#createRow(row)));
    const total = formatCount(
      this.rows.length,
      this.rows === this.sortedRows ? "row" : "matching row",
    );
    const status =
      rows.length < this.rows.length ? `${formatNumber(rows.length)} of ${total}` : total;
    const isComplete = rows.length === this.sortedRows.length;
    this.element.querySelector("[role=status]").textContent = isComplete ? "" : status;
    this.element.querySelector(".show-more").hidden = rows.length === this.rows.length;
  }

  #createRow(row) {
    const cells = this.columns.map(({ values }) =>
      createElement(
        "td",
        { className: Array.isArray(values) ? "text" : "number" },
        formatCell(values[row]),
      ),
    );
    const name = this.columns[0].values[row];
    if (this.states) {
      const showInDiagram = () => {
        this.explorer.revealState(this.states[row]);
        getElement("diagram").scrollIntoView();
        getElement("details").focus({ preventScroll: true });
      };
      cells[0].replaceChildren(createButton(name, showInDiagram, { className: "link" }));
    }
    return createElement("tr", {}, ...cells);
  }

  /** Download the rows that match the filter, in the current order. */
  #downloadCsv() {
    const records = [
      this.columns.map(({ header }) => header),
      ...this.rows.map((row) => this.columns.map(({ values }) => values[row])),
    ];
    const lines = records.map((record) => `${record.map(formatCsvField).join(",")}\r\n`);
    // Without the byte order mark, Excel does not decode UTF-8.
    const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    const stem = this.caption
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      .slice(0, 8)
      .join("-");
    createElement("a", { href, download: `${stem}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
