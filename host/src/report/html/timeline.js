// Shows the events of a session, with filters and paging.

const PAGE_ROWS = 200;

/** @param {string} name @param {[string, string][]} options */
function dropdown(name, options) {
  const select = element("select", "", ...options.map(([value, text]) => new Option(text, value)));
  select.ariaLabel = name;
  return select;
}

/** @param {TimelineEntry} entry */
function timelineRow(entry) {
  const findings = allFindings(entry).map((finding) =>
    element(
      "div",
      "finding",
      badge(finding.action, finding.isShadow),
      element("span", "", element("strong", "", `${finding.policy}/${finding.rule} `), ...formatMessage(finding.message), element("span", "remedy", finding.remedy)),
    ),
  );
  const notices = (entry.notices ?? []).map(({ policy, rule, message, shadow }) =>
    element("div", "finding", badge("notice", shadow ?? false), element("span", "", element("strong", "", `${policy}/${rule} `), ...formatMessage(message))),
  );
  const text = entry.text || (entry.spend ? `${formatCompact(entry.spend.tokens)} tokens so far` : "");
  return element(
    "li",
    entry.failed ? `failed ${entry.kind}` : entry.kind,
    element("span", "call", String(entry.call)),
    element("span", "kind", entry.kind.replace("-", " ")),
    element("div", "", code(text), ...findings, ...notices),
  );
}

/** @param {TimelineEntry[]} entries */
function timeline(entries) {
  const policies = [...new Set(entries.flatMap(allFindings).map((finding) => finding.policy))].sort();
  /** @type {(names: string[]) => [string, string][]} */
  const toOptions = (names) => names.map((name) => [name, name]);
  const policy = dropdown("Policy", [["", "Every policy"], ...toOptions(policies)]);
  const action = dropdown("Action", [["", "All events"], ["any", "Any finding"], ...toOptions(ACTIONS)]);
  const search = Object.assign(element("input", ""), { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const [count, list] = [element("output", ""), element("ol", "card timeline")];
  const [earlier, later] = [element("button", "more", "Show earlier"), element("button", "more", "Show more")];
  let [matching, start, end] = [entries, 0, PAGE_ROWS];

  /** @param {TimelineEntry} entry */
  function matches(entry) {
    const findings = allFindings(entry);
    const isWanted = findings.some((finding) => ["", finding.policy].includes(policy.value) && ["", "any", finding.action].includes(action.value));
    const words = [entry.text, ...[...findings, ...(entry.notices ?? [])].map(({ rule, message }) => `${rule} ${message}`)].join(" ");
    return (isWanted || !(policy.value || action.value)) && words.toLowerCase().includes(search.value.toLowerCase());
  }

  function draw() {
    list.replaceChildren(...matching.slice(start, end).map(timelineRow));
    count.value = `${formatCount(matching.length)} of ${formatCount(entries.length)} events`;
    [earlier.hidden, later.hidden, list.hidden] = [start === 0, end >= matching.length, matching.length === 0];
  }

  function filter(first = 0) {
    [matching, start, end] = [entries.filter(matches), first, first + PAGE_ROWS];
    draw();
  }

  /** Clears the filters and scrolls to an event. @param {number} index */
  function reveal(index) {
    policy.value = action.value = search.value = "";
    filter(Math.max(0, index - 20));
    list.children[index - start]?.classList.add("revealed");
    list.children[index - start]?.scrollIntoView({ block: "center" });
  }

  for (const control of [policy, action, search]) control.addEventListener("input", () => filter());
  earlier.addEventListener("click", () => {
    start = Math.max(0, start - PAGE_ROWS);
    draw();
  });
  later.addEventListener("click", () => {
    end += PAGE_ROWS;
    draw();
  });
  draw();
  return { view: section("Timeline", element("div", "filters", policy, action, search, count), earlier, list, later), reveal };
}
