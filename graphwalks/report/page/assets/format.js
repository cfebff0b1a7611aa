// Formatting of numbers, and of text for comparison and for CSV.

const SIGNIFICANT_DIGITS = 4;
const MAX_SIGNIFICANT_DIGITS = 12;
const CSV_DIGITS = 10;

/** Format a number as format_cell_number in tables.py does: it is never rounded up to 1. */
function formatNumber(value) {
  if (Number.isNaN(value)) return "";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "-∞";
  if (Math.abs(value) >= 1000 && Math.abs(value) < 1e12) {
    return value.toLocaleString("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
  }
  let digits = SIGNIFICANT_DIGITS;
  while (digits < MAX_SIGNIFICANT_DIGITS && value < 1 && +value.toPrecision(digits) === 1) digits++;
  const rounded = +value.toPrecision(digits);
  if (rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e12)) return `${rounded}`;
  return rounded.toExponential().replace(/e([+-])(\d)$/, "e$10$2");
}

function formatCell(value) {
  return typeof value === "string" ? value : formatNumber(value);
}

function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Remove case and accents, so that "zurich" matches "Zürich". */
function normalizeText(text) {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
}

/** Format a CSV field. Text that a spreadsheet would evaluate gets a leading apostrophe. */
function formatCsvField(value) {
  if (typeof value !== "string") {
    const rounded = Number.isInteger(value) ? value : +value.toPrecision(CSV_DIGITS);
    return Number.isNaN(value) ? "" : `${rounded}`.replace("Infinity", "inf");
  }
  const isFormula = /^\s*[=+\-@＝＋－＠]/.test(value) && !/^-\d+(\.\d+)?$/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}
