// One attempt at a step: its prompt, its marked text, its verdicts and its vote.

const ACTIONS = {
  accept: "accepted", flag: "flagged", use: "fell back", retry: "retried", stop: "failed", error: "error",
};
const SIGNS = { pass: "✓", fail: "✗", error: "!", abstain: "–" };
const firstPrompts = new Map(run.prompts);

const isFault = ([, outcome]) => outcome === "fail" || outcome === "error";
const callsOf = (part) => [part.call ?? [], part.judges ?? [], (part.samples ?? []).flatMap(callsOf)].flat();
const marked = (pieces = []) =>
  pieces.map((piece) => (Array.isArray(piece) ? h(`mark.${piece[1]}`, { title: piece[2] }, piece[0]) : piece));

function attemptView(attempt, prompts) {
  const { action, time, vote, samples = [] } = attempt;
  const calls = callsOf(attempt);
  const spent = [0, 1, 2].map((kind) => calls.reduce((sum, call) => sum + call.tokens[kind], 0));
  const asked = attempt.call ?? samples.find((sample) => sample.call)?.call;
  const heading = h(
    "p.line",
    h("span", joined(attempt.place, `attempt ${attempt.number}`)),
    badge(action ?? "unfinished", ACTIONS[action]),
    quiet(action && duration(time[1] - time[0]), calls.length && tokens(spent), ...callNotes(asked)),
  );
  return h(
    "div.attempt.stack",
    heading,
    asked && promptView("Prompt", asked, prompts),
    textView(attempt, prompts),
    vote && voteView(vote),
    samples.length && h("div", some(samples, (sample) => sampleView(sample, asked, prompts))),
  );
}

function callNotes(call) {
  if (!call) return [];
  const model = run.models.length > 1 && run.models[call.model];
  return [model, call.temperature && `temperature ${call.temperature}`, call.recalled && "from the record"];
}

function promptView(label, call, prompts) {
  const [step, shared, rest] = prompts[call.prompt];
  const text = Array.from(firstPrompts.get(step)).slice(0, shared).join("") + rest;
  const ending = text.length > 110 ? `…${text.slice(-110).toWellFormed()}` : text;
  return fold("fold.prompt", [label, " ", h("span.quiet", ending)], () => h("pre", text));
}

function textView(part, prompts) {
  const { text, raw, findings = [], repairs = [], judges = [] } = part;
  const verdicts = [
    repairs.map((reason) => h("li.repair", h("b", "✎ repaired"), " ", reason)),
    part.call?.cut && h("li.flag", h("b", "✂ cut off"), " at max_tokens"),
    findings.map(([check, outcome, message, line]) =>
      h(`li.${outcome}`, h("b", { title: outcome }, `${SIGNS[outcome]} ${check ?? "error"}`), " ",
        line && `line ${line}: `, message || (outcome === "abstain" && "nothing to check"))),
  ].flat().filter(Boolean);
  return [
    text && h("pre.reply", marked(text)),
    raw && fold("fold", "Whole reply, with its thinking", () => h("pre", raw)),
    verdicts.length && h("ul.verdicts", verdicts),
    judges.map((judge) => [promptView("Judge's prompt", judge, prompts), h("pre", judge.reply)]),
  ];
}

function voteView({ tally = [], rejected, samples, tied }) {
  const line = (label, votes, tone) => [
    label,
    h("div.bar", h(`span.${tone}`, { style: { width: percent(votes / samples) } })),
    quiet(`${votes} of ${samples}`),
  ];
  const tone = (votes) => (votes < tally[0][1] ? "idle" : tied ? "flag" : "pass");
  return h(
    "div.votes",
    { role: "group", "aria-label": "Votes" },
    some(tally, ([value, votes]) => line(h("code.clip", { title: value }, value), votes, tone(votes))),
    rejected && line(quiet("rejected"), rejected, "fail"),
  );
}

function sampleView(sample, asked, prompts) {
  const { call, unchecked, findings = [] } = sample;
  const fault = findings.find(isFault);
  const summary = [
    quiet(`sample ${sample.sample}`),
    unchecked ? badge("idle", "not counted") : fault ? badge("fail", `✗ ${fault[0] ?? "error"}`)
      : badge("idle", (sample.value ?? "null").slice(0, 40)),
    h("span.quiet", marked(sample.text)),
  ];
  return fold("sample", summary, () =>
    h(
      "div.stack",
      call && call.prompt !== asked.prompt && promptView("Prompt", call, prompts),
      textView(sample, prompts),
      call && quiet(duration(call.time[1] - call.time[0]), tokens(call.tokens)),
    ));
}
