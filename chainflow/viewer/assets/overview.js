// The page of the whole run.

const TROUBLES = ["error", "failed", "flagged"];
const STATUSES = ["ok", "flagged", "failed", "error", "skipped", "unfinished"];

function runPage() {
  const total = (read) => run.steps.reduce((sum, step) => sum + read(step.totals), 0);
  const spent = [0, 1, 2].map((kind) => total((step) => step.tokens[kind]));
  return [
    h(
      "div.line",
      h("h2", "Whole run"),
      !run.finished && badge("flagged", "interrupted or still running"),
      quiet(counted(run.rows.length, "row"), counted(total((step) => step.calls), "call"), tokens(spent)),
    ),
    run.groups.length &&
      h("section.diagnosis.failed.stack", h("h3", "Where rows went wrong"), some(run.groups, groupView)),
    graphCard(stepLook),
    card("Cost by step", h("div.scroll", costs())),
    h("section", fold("fold", "Pipeline source", () => h("pre", run.source))),
  ];
}

function groupView({ origin, rows, example, lines }) {
  const title = origin ? `began at ${origin}` : "origin not decided";
  const onclick = () => list.narrow(title, new Set(rows));
  return h(
    "div.attempt.stack",
    h(
      "p.line",
      h("button", { onclick }, h("b", counted(rows.length, "row")), `: ${title}`),
      h("span.quiet", "such as ", h("a", { href: `#row=${example}` }, `row ${example}`)),
    ),
    diagnosisView({ lines }),
  );
}

function stepLook(name) {
  const { statuses, troubled } = outlines.get(name).totals;
  const seen = STATUSES.filter((status) => statuses[status]);
  const tone = TROUBLES.find((status) => statuses[status]) ?? seen[0] ?? "idle";
  const worstFirst = [...new Set([tone, ...seen.toReversed()])].filter((status) => statuses[status]);
  return {
    tone,
    caption: worstFirst.map((status) => `${number(statuses[status])} ${status}`).join(", ") || "not run",
    bar: h("span.bar", seen.map((status) => h(`span.${status}`, { style: { flex: statuses[status] } }))),
    onclick: () => list.narrow(`not ok at ${name}`, new Set(troubled)),
  };
}

function costs() {
  const heads = ["Step", "Attempts", "Model calls", "Tokens in", "Reused", "Tokens out", "Time an attempt"];
  const cells = ({ name, totals: { attempts, calls, tokens, seconds } }) =>
    [name, ...[attempts, calls, ...tokens].map(number), attempts ? duration(seconds / attempts) : "–"];
  return h(
    "table",
    h("tr", heads.map((head) => h("th", head))),
    run.steps.map((step) => h("tr", cells(step).map((cell) => h("td", cell)))),
  );
}
