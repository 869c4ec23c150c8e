// A figure over time, with the findings marked.

const CHART = { width: 520, height: 190, left: 52, right: 12, top: 22, bottom: 24 };

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.textContent = text;
  return node;
}

/** The clock if the record has one, else the count of calls. @param {Moment[]} moments */
function axisOf(moments) {
  const times = moments.flatMap((moment) => moment.time ?? []);
  const start = times[0] ?? 0;
  const isTimed = times.length > moments.length / 2 && (times.at(-1) ?? 0) > start;
  let reached = 0;
  const places = moments.map((moment) => {
    reached = Math.max(reached, isTimed ? ((moment.time ?? start) - start) / 1000 : moment.call);
    return reached;
  });
  /** @param {number} place */
  const label = (place) => {
    if (!isTimed) return `call ${Math.round(place)}`;
    if (reached < 180) return `${place.toFixed(reached < 10 ? 1 : 0)} s`;
    return reached < 3 * 3600 ? `${Math.round(place / 60)} min` : `${(place / 3600).toFixed(1)} h`;
  };
  return { places, end: reached || 1, label };
}

/** The next round number, which is still round when halved. @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * @param {string} title @param {Moment[]} moments
 * @param {(moment: Moment) => number | null | undefined} valueOf
 * @param {(value: number) => string} format @param {(index: number) => void} reveal
 */
function chart(title, moments, valueOf, format, reveal) {
  const axis = axisOf(moments);
  const peak = moments.reduce((most, moment) => Math.max(most, valueOf(moment) ?? 0), 0);
  if (peak === 0) return null;
  const { width, height, left, right, top, bottom } = CHART;
  const [floor, ceiling] = [height - bottom, roundUp(peak)];
  /** @param {number} place */
  const x = (place) => Math.round(left + (place / axis.end) * (width - left - right));
  /** @param {number} value */
  const y = (value) => Math.round(floor - (value / ceiling) * (floor - top));

  const picture = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title}, up to ${format(peak)}` });
  for (const [share, anchor] of /** @type {const} */ ([[0, "start"], [0.5, "middle"], [1, "end"]])) {
    const level = y(share * ceiling);
    picture.append(
      shape("line", { class: "grid", x1: left, x2: width - right, y1: level, y2: level }),
      shape("text", { x: left - 8, y: level + 4, "text-anchor": "end" }, format(share * ceiling)),
      shape("text", { x: x(share * axis.end), y: height - 6, "text-anchor": anchor }, axis.label(share * axis.end)),
    );
  }

  let steps = `M${left} ${floor}`;
  /** @type {Map<string, SVGElement>} One mark for each action in a strip, or thousands would pile up. */
  const marks = new Map();
  moments.forEach((moment, index) => {
    const [place, value, finding] = [x(axis.places[index] ?? 0), valueOf(moment), findingsOf(moment)[0]];
    if (typeof value === "number") steps += `H${place}V${y(value)}`;
    const key = `${finding?.action} ${Math.round(place / 8)}`;
    if (!finding || marks.has(key)) return;
    const mark = shape("g", { class: `mark ${finding.action}${finding.isShadow ? " shadow" : ""}` });
    mark.append(
      shape("title", {}, `${finding.action} ${finding.policy}/${finding.rule}: ${finding.message}`),
      shape("line", { x1: place, x2: place, y1: 10, y2: floor }),
      shape("circle", { cx: place, cy: 10, r: 4.5 }),
    );
    mark.addEventListener("click", () => reveal(index));
    marks.set(key, mark);
  });
  steps += `H${width - right}`;
  picture.append(shape("path", { class: "area", d: `${steps}V${floor}Z` }), shape("path", { class: "curve", d: steps }), ...marks.values());
  return element("figure", "card", element("figcaption", "", title), picture);
}
