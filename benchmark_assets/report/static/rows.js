// Unpacks a comparison's rows, and words their figures as verdicts/wording.py does.
"use strict";

const WIDEST_INTERVAL = 4;

function significant(value, digits) {
  const [mantissa, exponent] = value.toExponential(digits - 1).split("e").map(Number);
  if (exponent >= -4 && exponent < digits) return String(Number(value.toPrecision(digits)));
  return `${mantissa}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}

// A figure was cut off after one more digit than is shown, so a last 5 stands for a little more.
const uncut = (value) => value * (1 + 1e-12);

function quantity(value, unit) {
  if (value === null) return "";
  if (unit === "s" && value > 1e-12 && value < 1e-4) {
    [value, unit] = value >= 1e-6 ? [value * 1e6, "us"] : [value * 1e9, "ns"];
  }
  const isWhole = Math.abs(value) >= 1e4 && Math.abs(value) < 1e12;
  const digits = isWhole ? value.toLocaleString("en", { maximumFractionDigits: 0 }) : significant(uncut(value), 4);
  return `${digits} ${unit}`.trimEnd();
}

function percent(change) {
  if (change === null) return "";
  if (change >= 100) return `×${significant(change + 1, 3)}`;
  const sign = change < 0 || Object.is(change, -0) ? "-" : "+";
  return `${sign}${(uncut(Math.abs(change)) * 100).toFixed(1)}%`;
}

function interval({ low, high, confidence }, usualLevel) {
  if (low === null || high === null) return "";
  let text = `${percent(low)} to ${percent(high)}`;
  if (high - low > 1 && 1 + high > WIDEST_INTERVAL * (1 + low)) {
    text = low > 0 || high < 0 ? `${percent(low > 0 ? low : high)} or beyond` : "too wide to tell";
  }
  const level = `${Math.round(confidence * 100)}%`;
  return level === usualLevel ? text : `${text} (at ${level})`;
}

function cellsOfRow(row, usualLevel) {
  const levels = [row.stable, row.nightly].map((value) => quantity(value, row.unit));
  return [...levels, percent(row.change), interval(row, usualLevel), String(row.rounds)];
}

function forestRow({ name, state, change, low, high, accepted, threshold, dots }) {
  const band = [-1, 1].map((side) => (1 + (accepted ?? 0)) * (1 + side * (threshold ?? 0)) - 1);
  const printable = name.slice(0, 300).replace(/\p{Cc}/gu, " ");
  return { name: printable, verdict: state, says: percent(change), change, low, high, band, dots: dots ?? [] };
}

async function unpacked(columns) {
  if (typeof columns !== "string") return columns;
  const bytes = Uint8Array.from(atob(columns), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function comparedRows({ rows, held, isVoid }) {
  const columns = await unpacked(rows);
  return columns.name.map((_, at) => {
    const row = Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[at]]));
    const judged = row.verdict === "unchanged" && row.accepted !== null ? "accepted" : row.verdict;
    const state = isVoid ? "void" : judged;
    const hasPage = !isVoid && (row.stable !== null || row.nightly !== null);
    return {
      ...row,
      state,
      id: hasPage && row.id,
      note: [row.reason, held[at]].filter(Boolean).join("; "),
      message: row.message ?? "",
      facets: { verdict: held[at] ? [state, "quarantined"] : [state], hardware: row.hardware ? [row.hardware] : [] },
    };
  });
}
