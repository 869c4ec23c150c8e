// Formats numbers and times. The scripts of the page are joined into one, which starts here.
"use strict";

const { h, Fragment } = preact;
const { useEffect, useLayoutEffect, useMemo, useRef, useState } = preactHooks;

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY_SECONDS = 86_400;

/** @param {number | null} count */
const formatCompact = (count) => (count === null ? "–" : COMPACT.format(count));

/** @param {number} count */
const formatCount = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun */
const formatAmount = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number | null} usd */
function formatDollars(usd) {
  if (usd === null) return "–";
  const digits = usd > 0 && usd < 0.01 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

/** @param {string} time */
function formatAge(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const units = /** @type {const} */ ([["day", DAY_SECONDS], ["hour", 3600], ["minute", 60]]);
  const unit = units.find(([, length]) => seconds >= length);
  return unit ? RELATIVE.format(-Math.floor(seconds / unit[1]), unit[0]) : "just now";
}

/** @param {string} path */
const lastSegment = (path) => path.split("/").findLast(Boolean) ?? "";

/** Sums the known values, or returns null if there are none. @param {(Usage | null)[]} all @param {keyof Usage} key */
function sum(all, key) {
  const known = all.flatMap((usage) => usage?.[key] ?? []);
  return known.length ? known.reduce((a, b) => a + b) : null;
}
