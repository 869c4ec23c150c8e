// Draws a chart of one value over time, with a mark for each finding.

const CHART = { width: 520, height: 190, left: 52, right: 12, top: 22, bottom: 24 };

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgElement(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.textContent = text;
  return node;
}

/** Returns an axis of time, or of call numbers if most events have no time. @param {TimelineEntry[]} entries */
function horizontalAxis(entries) {
  const times = entries.flatMap((entry) => entry.time ?? []);
  const start = times[0] ?? 0;
  const isTimed = times.length > entries.length / 2 && (times.at(-1) ?? 0) > start;
  let reached = 0;
  const positions = entries.map((entry) => {
    reached = Math.max(reached, isTimed ? ((entry.time ?? start) - start) / 1000 : entry.call);
    return reached;
  });
  /** @param {number} position */
  const label = (position) => {
    if (!isTimed) return `call ${Math.round(position)}`;
    if (reached < 180) return `${position.toFixed(reached < 10 ? 1 : 0)} s`;
    return reached < 3 * 3600 ? `${Math.round(position / 60)} min` : `${(position / 3600).toFixed(1)} h`;
  };
  return { positions, end: reached || 1, label };
}

/** Rounds up to a number whose half also makes a short label. @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * @param {string} title @param {TimelineEntry[]} entries
 * @param {(entry: TimelineEntry) => number | null | undefined} getValue
 * @param {(value: number) => string} format @param {(index: number) => void} reveal
 */
function chart(title, entries, getValue, format, reveal) {
  const axis = horizontalAxis(entries);
  const peak = entries.reduce((most, entry) => Math.max(most, getValue(entry) ?? 0), 0);
  if (peak === 0) return null;
  const { width, height, left, right, top, bottom } = CHART;
  const [floor, ceiling] = [height - bottom, roundUp(peak)];
  /** @param {number} position */
  const x = (position) => Math.round(left + (position / axis.end) * (width - left - right));
  /** @param {number} value */
  const y = (value) => Math.round(floor - (value / ceiling) * (floor - top));

  const svg = svgElement("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title}, up to ${format(peak)}` });
  for (const [share, anchor] of /** @type {const} */ ([[0, "start"], [0.5, "middle"], [1, "end"]])) {
    const level = y(share * ceiling);
    svg.append(
      svgElement("line", { class: "grid", x1: left, x2: width - right, y1: level, y2: level }),
      svgElement("text", { x: left - 8, y: level + 4, "text-anchor": "end" }, format(share * ceiling)),
      svgElement("text", { x: x(share * axis.end), y: height - 6, "text-anchor": anchor }, axis.label(share * axis.end)),
    );
  }

  let steps = `M${left} ${floor}`;
  /** @type {Map<string, SVGElement>} Keeps one mark per action in each 8-pixel column, so that marks do not pile up. */
  const marks = new Map();
  entries.forEach((entry, index) => {
    const [position, value, finding] = [x(axis.positions[index] ?? 0), getValue(entry), allFindings(entry)[0]];
    if (typeof value === "number") steps += `H${position}V${y(value)}`;
    const key = `${finding?.action} ${Math.round(position / 8)}`;
    if (!finding || marks.has(key)) return;
    const mark = svgElement("g", { class: `mark ${finding.action}${finding.isShadow ? " shadow" : ""}` });
    mark.append(
      svgElement("title", {}, `${finding.action} ${finding.policy}/${finding.rule}: ${finding.message}`),
      svgElement("line", { x1: position, x2: position, y1: 10, y2: floor }),
      svgElement("circle", { cx: position, cy: 10, r: 4.5 }),
    );
    mark.addEventListener("click", () => reveal(index));
    marks.set(key, mark);
  });
  steps += `H${width - right}`;
  svg.append(svgElement("path", { class: "area", d: `${steps}V${floor}Z` }), svgElement("path", { class: "curve", d: steps }), ...marks.values());
  return element("figure", "card", element("figcaption", "", title), svg);
}
