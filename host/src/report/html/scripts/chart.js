// The charts, which uPlot draws.

const CHART_HEIGHT = 180;
const CHART_DAYS = 30;
const DARK_THEME = matchMedia("(prefers-color-scheme: dark)");

/** Returns a function, so that a redraw follows the theme. @param {string} name */
const themeColor = (name, opacity = "") => () => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim() + opacity;

/**
 * @param {{
 *   title: string, data: import("uplot").AlignedData, series: import("uplot").Series[],
 *   format: (value: number | null) => string, formatX: (value: number) => string,
 *   xSteps?: number[], xPadding?: number, onPick?: (index: number) => void,
 * }} props
 */
function Chart(props) {
  const { title, data, series, format, formatX, xSteps, xPadding = 0 } = props;
  const [container, plot, latest] = [useRef(/** @type {HTMLDivElement | null} */ (null)), useRef(/** @type {import("uplot") | null} */ (null)), useRef(props)];
  latest.current = props;
  useLayoutEffect(() => {
    const node = /** @type {HTMLDivElement} */ (container.current);
    const axis = { stroke: themeColor("faint"), grid: { stroke: themeColor("line"), width: 1 }, ticks: { show: false }, font: "12px system-ui, sans-serif" };
    const chart = new uPlot(
      {
        width: node.clientWidth,
        height: CHART_HEIGHT,
        cursor: { y: false, drag: { x: false } },
        scales: { x: { time: false, range: (_, low, high) => [low - xPadding, Math.max(high, low + 1) + xPadding] }, y: { range: (_, __, high) => [0, high * 1.1 || 1] } },
        axes: [
          { ...axis, size: 28, space: 80, grid: { show: false }, ...(xSteps && { incrs: xSteps }), values: (_, values) => values.map(formatX) },
          { ...axis, size: 60, values: (_, values) => values.map(format) },
        ],
        series: [
          { label: "At", value: (_, value) => (value === null ? "–" : formatX(value)) },
          ...series.map((line) => ({ points: { show: false }, value: (/** @type {unknown} */ _, /** @type {number | null} */ value) => format(value), ...line })),
        ],
      },
      latest.current.data,
      node,
    );
    plot.current = chart;
    chart.over.addEventListener("click", () => typeof chart.cursor.idx === "number" && latest.current.onPick?.(chart.cursor.idx));
    const resizing = new ResizeObserver(() => chart.setSize({ width: node.clientWidth, height: CHART_HEIGHT }));
    resizing.observe(node);
    const redraw = () => chart.redraw();
    DARK_THEME.addEventListener("change", redraw);
    return () => {
      DARK_THEME.removeEventListener("change", redraw);
      resizing.disconnect();
      chart.destroy();
    };
  }, [title, series.map((line) => line.label).join()]);
  useEffect(() => plot.current?.setData(data), [data]);
  const peak = Array.from(data[1] ?? []).reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);
  return h("figure", { class: "card" }, h("figcaption", null, title), h("div", { ref: container, role: "img", "aria-label": `${title}, up to ${format(peak)}` }));
}

/**
 * Shows a value after each call, with a mark for each call that has a finding.
 * @param {{
 *   title: string, entries: TimelineEntry[], format: (value: number | null) => string,
 *   field: "usd" | "tokens" | "context", onPick: (call: number) => void,
 * }} props
 */
function SessionChart({ title, entries, field, format, onPick }) {
  const data = useMemo(() => {
    /** @type {[number[], number[], (number | null)[]]} */
    const [calls, values, marks] = [[], [], []];
    let value = 0;
    for (const { call, spend, findings } of entries) {
      value = spend?.[field] ?? value;
      [calls[call], values[call], marks[call]] = [call, value, findings || typeof marks[call] === "number" ? value : null];
    }
    return /** @type {[number[], number[], (number | null)[]]} */ ([calls, values, marks]);
  }, [entries, field]);
  const series = [
    { label: title, stroke: themeColor("accent"), fill: themeColor("accent", "22"), width: 2, paths: uPlot.paths.stepped?.({ align: 1 }) },
    { label: "Finding", stroke: themeColor("halt"), paths: () => null, points: { show: true, size: 8, fill: themeColor("halt") }, value: (/** @type {unknown} */ _, /** @type {number | null} */ mark) => (mark === null ? "–" : "yes") },
  ];
  const xSteps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 50_000, 100_000];
  return data[1].some(Boolean) ? h(Chart, { title, data, series, format, formatX: (call) => `call ${formatCount(call)}`, xSteps, onPick }) : null;
}

/** @param {{ days: Overview["stats"]["by_day"], limit: number | undefined }} props */
function DailyChart({ days, limit }) {
  const today = Math.floor(Date.now() / 1000 / DAY_SECONDS);
  /** @param {number} day */
  const date = (day) => new Date(day * DAY_SECONDS * 1000);
  const numbers = Array.from({ length: CHART_DAYS }, (_, index) => today - CHART_DAYS + 1 + index);
  const costs = numbers.map((day) => days.findLast(({ name }) => date(day).toISOString().startsWith(name))?.cost_usd ?? 0);
  /** @type {import("uplot").AlignedData} */
  const data = limit === undefined ? [numbers, costs] : [numbers, costs, numbers.map(() => limit)];
  const spend = { label: "Spend", stroke: themeColor("accent"), fill: themeColor("accent", "aa"), paths: uPlot.paths.bars?.({ size: [0.7, 40] }) };
  return h(Chart, {
    title: "Spend by day (UTC)",
    data: useMemo(() => data, [today, costs.join(), limit]),
    series: limit === undefined ? [spend] : [spend, { label: "Daily budget", stroke: themeColor("halt"), dash: [6, 4] }],
    format: formatDollars,
    formatX: (day) => date(day).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" }),
    xSteps: [1, 2, 7, 14],
    xPadding: 0.5,
  });
}
