// Helpers that build elements and format numbers. A string always becomes a text node, never markup.
"use strict";

/** @type {Action[]} */
const ACTIONS = ["steer", "ask", "deny", "halt"];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Content[]} content
 */
function element(tag, classes, ...content) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  node.append(...content.filter((part) => part !== null));
  return node;
}

/** @param {string} title @param {Content[]} content */
const section = (title, ...content) => element("section", "", element("h2", "", title), ...content);

/** @param {string} text */
const code = (text) => element("code", "", text);

/** @param {Action | "notice"} action */
const badge = (action, isShadow = false) =>
  element("span", `badge ${action}${isShadow ? " shadow" : ""}`, isShadow ? `${action} (shadow)` : action);

/** @param {string} target @param {string} text */
const link = (target, text) => Object.assign(element("a", "", text), { href: target });

/** Builds a table. A heading that starts with `#` marks a numeric column. @param {string[]} headings @param {Content[][]} rows */
function table(headings, rows) {
  /** @param {number} column */
  const align = (column) => (headings[column]?.startsWith("#") ? "number" : "");
  const head = element("tr", "", ...headings.map((text, column) => element("th", align(column), text.replace("#", ""))));
  const body = element("tbody", "");
  for (const row of rows) body.append(element("tr", "", ...row.map((cell, column) => element("td", align(column), cell))));
  return element("div", "card scrolls", element("table", "", element("thead", "", head), body));
}

/** @param {[string, string][]} metrics */
const tiles = (metrics) =>
  element("dl", "tiles", ...metrics.map(([name, value]) => element("div", "card", element("dt", "", name), element("dd", "", value))));

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number | null} count */
const formatCompact = (count) => (count === null ? "–" : COMPACT.format(count));

/** @param {number} count */
const formatCount = (count) => count.toLocaleString("en");

/** @param {number | null} usd */
const formatDollars = (usd) => (usd === null ? "–" : `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`);

/** @param {TimelineEntry} entry */
const allFindings = (entry) => [
  ...(entry.findings ?? []).map((finding) => ({ ...finding, isShadow: false })),
  ...(entry.shadow ?? []).map((finding) => ({ ...finding, isShadow: true })),
];

/** @param {TimelineEntry} entry */
const isHalt = (entry) => entry.findings?.[0]?.action === "halt";

/** Splits a message into plain text and the code spans between its backticks. @param {string} text */
function formatMessage(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));
}
