// The page of one row. Its details are parsed only now, which keeps a large run quick to open.

function rowPage(row) {
  const details = JSON.parse($(`row-${row.row}`).textContent);
  const { attempts, prompts, diagnosis, usage } = details;
  const origin = diagnosis?.origin;
  const statuses = new Map(details.statuses);
  const values = new Map(details.values);
  const byStep = Map.groupBy(attempts, (attempt) => attempt.step);
  const cards = new Map();
  for (const step of run.steps.filter(({ name }) => statuses.has(name))) {
    const own = some(byStep.get(step.name) ?? [], (attempt) => attemptView(attempt, prompts));
    cards.set(step.name, stepCard(step, statuses.get(step.name), values.get(step.name), own));
  }
  const look = (step) => ({
    tone: (statuses.get(step) ?? "idle") + (step === origin ? ".origin" : ""),
    caption: joined(statuses.get(step) ?? "not run", step === origin && "likely origin"),
    onclick: () => {
      cards.get(step)?.focus({ preventScroll: true });
      cards.get(step)?.scrollIntoView();
    },
  });
  const cost = usage && quiet(counted(usage.calls, "call"), tokens(usage.tokens), duration(usage.seconds));
  const tone = row.wrong ? "wrong" : row.status;
  return [
    h("div.line", h("h2", `Row ${row.row}`), rowBadges(row), cost),
    diagnosis && h(`section.diagnosis.${tone}`, { "aria-label": "Diagnosis" }, diagnosisView(diagnosis)),
    h("div.beside", graphCard(look), valuesCard(row, details.gold)),
    [...cards.values()],
    attempts.length && card("Timeline", timeline(attempts)),
  ];
}

function valuesCard({ inputs, outputs, failures }, gold) {
  const entries = [
    ...inputs,
    ...outputs.map(([name, text]) => [`→ ${name}`, text]),
    ...gold.map(([name, text]) => [`expected ${name}`, text]),
  ];
  const lines = entries.map(([label, text]) => [h("dt", label), h("dd", h("pre", text))]);
  const all = () => h("pre", failures.join("\n"));
  return h(
    "section.stack",
    { "aria-label": "Inputs and outputs" },
    h("dl", lines),
    failures.length > 1 && fold("fold", counted(failures.length, "failure"), all),
  );
}

function diagnosisView({ lines }) {
  const withCode = (words) => words.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
  const line = ([label, words, quote]) => [
    h("dt", label),
    h("dd", label === "fix" ? withCode(words) : words, quote && h("pre", marked(quote))),
  ];
  return h("dl", lines.map(line));
}

const rowBadges = (row) => [badge(row.status), row.wrong && badge("wrong")];

function stepCard({ name, kind, checks, where }, status, value, attempts) {
  return h(
    "section.stack.step",
    { tabindex: -1, "aria-label": name },
    h(
      "div.line",
      h("h3", name),
      badge(status),
      value && h("code.clip", `= ${value}`),
      quiet(kind, checks.join(", ") || "no checks", where),
    ),
    attempts,
  );
}

/** A lane for each attempt. The solid bars in it are its model calls. */
function timeline(attempts) {
  const spans = attempts.flatMap((attempt) => [attempt.time, ...callsOf(attempt).map((call) => call.time)]);
  const start = attempts[0].time[0];
  const end = spans.reduce((last, [from, to]) => Math.max(last, to ?? from), start + 1e-4);
  const across = ([from, to]) => ({
    left: percent((from - start) / (end - start)),
    width: percent(((to ?? end) - from) / (end - start)),
  });
  const lane = (attempt) => {
    const { step, place, number, time, action } = attempt;
    const calls = callsOf(attempt);
    const height = 1 / calls.length;
    const bar = (call, index) =>
      h("span.call", { style: { ...across(call.time), top: percent(index * height), height: percent(height) } });
    return [
      h("span.clip", step, " ", quiet(place, number > 1 && `attempt ${number}`)),
      h(`div.track.${action ?? "unfinished"}`, h("span", { style: across(time) }), calls.map(bar)),
      quiet(action ? duration(time[1] - time[0]) : "unfinished"),
    ];
  };
  return h("div.timeline", some(attempts, lane));
}
