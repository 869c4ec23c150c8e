// The events of a session, filtered, and a page at a time.

const PAGE_ROWS = 200;

/** @param {string} name @param {[string, string][]} options */
function choice(name, options) {
  const select = element("select", "", ...options.map(([value, text]) => new Option(text, value)));
  select.ariaLabel = name;
  return select;
}

/** @param {Moment} moment */
function rowOf(moment) {
  const findings = findingsOf(moment).map((finding) =>
    element(
      "div",
      "finding",
      badge(finding.action, finding.isShadow),
      element("span", "", element("strong", "", `${finding.policy}/${finding.rule} `), ...prose(finding.message), element("span", "remedy", finding.remedy)),
    ),
  );
  const text = moment.text || (moment.spend ? `${compact(moment.spend.tokens)} tokens so far` : "");
  return element(
    "li",
    moment.failed ? `failed ${moment.kind}` : moment.kind,
    element("span", "call", String(moment.call)),
    element("span", "kind", moment.kind.replace("-", " ")),
    element("div", "", code(text), ...findings),
  );
}

/** @param {Moment[]} moments */
function timeline(moments) {
  const policies = [...new Set(moments.flatMap(findingsOf).map((finding) => finding.policy))].sort();
  /** @type {(names: string[]) => [string, string][]} */
  const named = (names) => names.map((name) => [name, name]);
  const policy = choice("Policy", [["", "Every policy"], ...named(policies)]);
  const action = choice("Action", [["", "All events"], ["any", "Any finding"], ...named(ACTIONS)]);
  const search = Object.assign(element("input", ""), { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const [count, list] = [element("output", ""), element("ol", "card timeline")];
  const [earlier, later] = [element("button", "more", "Show earlier"), element("button", "more", "Show more")];
  let [matching, start, end] = [moments, 0, PAGE_ROWS];

  /** @param {Moment} moment */
  function matches(moment) {
    const findings = findingsOf(moment);
    const isWanted = findings.some((finding) => ["", finding.policy].includes(policy.value) && ["", "any", finding.action].includes(action.value));
    const words = [moment.text, ...findings.map((finding) => `${finding.rule} ${finding.message}`)].join(" ");
    return (isWanted || !(policy.value || action.value)) && words.toLowerCase().includes(search.value.toLowerCase());
  }

  function draw() {
    list.replaceChildren(...matching.slice(start, end).map(rowOf));
    count.value = `${whole(matching.length)} of ${whole(moments.length)} events`;
    [earlier.hidden, later.hidden, list.hidden] = [start === 0, end >= matching.length, matching.length === 0];
  }

  function filter(first = 0) {
    [matching, start, end] = [moments.filter(matches), first, first + PAGE_ROWS];
    draw();
  }

  /** Scrolls to an event, among its neighbours. @param {number} index */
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
