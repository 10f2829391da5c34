"""Plant one fault at a random step of a pipeline, and count how often `why` names that step.

    python benchmarks/localization.py [--cases 500] [--seed 0]

Pipelines are chains and diamonds of 3 to 8 steps, checked only at the end. The model is simulated:
it acts on whatever the earlier steps wrote, in varied words, and has these habits.

- It makes harmless slips: in an aside, or in a first try that it puts right.
- The planted fault comes back in 10% to 80% of new draws. A reworded prompt is a new draw, even
  when greedy, so drawing an earlier step anew can cure the row too.
- When it samples, a sound step sometimes errs, and sometimes hits on the truth despite bad input.
"""

import argparse
import json
import random
from collections import Counter
from dataclasses import dataclass, field

import chainflow
from chainflow.replay import probe

HARMLESS_SLIPS, NOISE, LUCK = 0.2, 0.1, 0.05
FAULTS = {
    "arithmetic slip": ("prose", "reasoning"),
    "wrong label": ("label",),
    "misread number": ("prose", "reasoning", "bare"),
    "dropped field": ("record",),
}
ROLES = ("prose", "prose", "reasoning", "reasoning", "bare", "label", "record", "expression")
FEES = {"basic": 5, "plus": 20, "premium": 45}
OUTPUTS = {
    "prose": {},
    "reasoning": {"output": "number", "reasoning": True},
    "bare": {"output": "number"},
    "label": {"output": {"amount": "number", "tier": " | ".join(FEES)}},
    "record": {"output": {"amount": "number", "fee": "optional number"}},
}
# For each operator: its sign, LaTeX, word, and the sentence that avoids an equation altogether.
WORDS = {
    "+": ("+", "+", "plus", "Adding {b} to {a} gives {c}."),
    "-": ("−", "-", "minus", "Taking {b} from {a} leaves {c}."),
    "*": ("×", r"\times", "times", "Multiplying {a} by {b} gives {c}."),
}
WORKINGS = (
    "{a} {op} {b} = {c}",
    "{a}{op}{b}={c}.",
    "We start from {a}. Then {a} {sign} {b} = {c} in all.",
    "That makes ${a} {op} {b} = ${c}.",
    "So there are {a} {op} {b} = <<{a}{op}{b}={c}>>{c} of them.",
    "\\[ {a} {latex} {b} = {c} \\]",
    "New total = {a} {op} {b}\n= {c}",
    "1. Take the amount: {a}\n2. Work it out: {a} {sign} {b} = **{c}**",
    "{a} {word} {b} is {c}.",
    "{a} {word} {b} equals {c}, as of day 2.",
    "It comes to {c} ({a} {op} {b}).",
    "{sentence}",
    "From {a}, with {sign} {b}, we arrive at {c}.",
)
ASIDES = ("(Last year it was {}.)", "By the way, {}.", "A similar order came to {}.")
ENDINGS = ("The answer is {c}.", "#### {c}", "\\boxed{{{c}}}", "So the total is {c}.")


@dataclass
class Step:
    name: str
    role: str
    parents: list[str]
    op: str
    operand: int

    def result(self, amount: int) -> int:
        if self.role == "label":
            return amount + FEES[self.tier]
        op, b = "+" if self.role == "record" else self.op, self.operand
        return {"+": amount + b, "-": amount - b, "*": amount * b}[op]

    @property
    def tier(self) -> str:
        return list(FEES)[self.operand % len(FEES)]

    def settings(self) -> dict:
        if self.role == "expression":
            return {"value": f"({' + '.join(self.parents)}) {self.op} {self.operand}"}
        task = {
            "label": "Give the amount and the customer's tier.",
            "record": f"Give the amount and the fee of {self.operand}.",
        }.get(self.role, f"Work out the sum of these, {WORDS[self.op][2]} {self.operand}.")
        given = "".join(f"\n---\n{{{{ {parent} }}}}" for parent in self.parents)
        return {"prompt": task + given} | OUTPUTS[self.role]


def make_steps(chance: random.Random, fault: str) -> tuple[dict[str, Step], str]:
    count = chance.randint(3, 8)
    parents = [[f"s{i - 1}" if i else "start"] for i in range(count)]
    if count > 3 and chance.random() < 0.5:  # two branches from the first step, joined later
        join = chance.randint(3, count - 1)
        second = chance.randint(2, join - 1)
        parents[second], parents[join] = ["s0"], [f"s{second - 1}", f"s{join - 1}"]
    faulty, steps = chance.randrange(count), {}
    numeric = {"start"}
    for index, needs in enumerate(parents):
        roles = FAULTS[fault] if index == faulty else ROLES
        role = chance.choice([r for r in roles if r != "expression" or numeric.issuperset(needs)])
        op = chance.choice("++--*")
        operand = chance.randint(2, 9) if op == "*" else chance.randint(3, 40)
        steps[f"s{index}"] = Step(f"s{index}", role, needs, op, operand)
        numeric |= {f"s{index}"} if role in ("reasoning", "bare", "expression") else set()
    return steps, f"s{faulty}"


@dataclass
class SimulatedModel(chainflow.Backend):
    steps: dict[str, Step]
    fault: str
    faulty: str
    stubbornness: float
    truth: dict[str, int]
    meanings: dict[str, int] = field(default_factory=dict)
    """The amount that a reader takes from each piece of prose."""
    first_prompt: str | None = None
    planted_wording: str = ""

    async def generate(self, request: chainflow.Request) -> chainflow.Reply:
        step, prompt = self.steps[request.address.step], request.as_text()
        samples = request.settings.temperature > 0
        chance = random.Random(f"{prompt}{request.settings.seed if samples else ''}")
        amounts = [self.read(text) for text in prompt.split("\n---\n")[1:]]
        fault = None
        if step.name == self.faulty:
            self.first_prompt = self.first_prompt or prompt
            is_repeat = prompt == self.first_prompt and not samples
            fault = self.fault if is_repeat or chance.random() < self.stubbornness else None
        elif samples and chance.random() < NOISE:
            fault = chance.choice([kind for kind, roles in FAULTS.items() if step.role in roles])
        elif samples and chance.random() < LUCK:
            amounts = [self.truth[parent] for parent in step.parents]
        return chainflow.Reply(self.write(step, amounts, fault, chance), prompt=prompt)

    def read(self, text: str) -> int:
        return self.meanings[text] if text in self.meanings else amount_of(json.loads(text))

    def write(
        self, step: Step, amounts: list[int], fault: str | None, chance: random.Random
    ) -> str:
        if fault == "misread number":
            amounts = [garble(amounts[0], chance), *amounts[1:]]
        amount = sum(amounts)
        if step.role == "label":
            tiers = [t for t in FEES if (t != step.tier) == (fault == "wrong label")]
            return json.dumps({"amount": amount, "tier": chance.choice(tiers)})
        if step.role == "record":
            return json.dumps({"amount": amount, "fee": None if fault else step.operand})
        result = step.result(amount)
        result = garble(result, chance) if fault == "arithmetic slip" else result
        if step.role == "bare":
            return str(result)
        wording = chance.choice(WORKINGS)
        if step.name == self.faulty:
            self.planted_wording = self.planted_wording or wording
        lines = [working(wording, amount, step.op, step.operand, result)]
        if len(amounts) > 1:
            lines.insert(0, working(chance.choice(WORKINGS), amounts[0], "+", amounts[1], amount))
        if chance.random() < HARMLESS_SLIPS:
            a, b = chance.randint(11, 99), chance.randint(3, 9)
            aside = chance.choice(ASIDES).format(f"{a} * {b} = {garble(a * b, chance)}")
            first_try = f"{amount} {step.op} {step.operand} = {result + 100}. No, let me redo that."
            at, line = chance.choice([(0, aside), (len(lines), aside), (-1, first_try)])
            lines.insert(at, line)
        if step.role == "reasoning" or chance.random() < 0.5:
            lines.append(chance.choice(ENDINGS).format(c=result))
        self.meanings["\n".join(lines)] = result
        return "\n".join(lines)


def working(wording: str, a: int, op: str, b: int, c: int) -> str:
    sign, latex, word, sentence = WORDS[op]
    names = {"a": a, "b": b, "c": c, "op": op, "sign": sign, "latex": latex, "word": word}
    return wording.format(**names, sentence=sentence.format(**names))


def garble(number: int, chance: random.Random) -> int:
    digits = str(number)
    swapped = int(digits[:-2] + digits[-1] + digits[-2]) if number > 9 else number
    near = [number + error for error in (-10, -2, -1, 1, 2, 10, 100)]
    return chance.choice([other for other in (*near, swapped, swapped) if other != number])


def amount_of(value: int | dict) -> int:
    if isinstance(value, dict):
        return value["amount"] + (value.get("fee") or 0) + FEES.get(value.get("tier"), 0)
    return value


def run_case(fault: str, seed: str) -> tuple[dict[str, str | None], SimulatedModel]:
    """The step that each method blames, and the model, which knows the faulty one."""
    chance = random.Random(seed)
    steps, faulty = make_steps(chance, fault)
    truth = {"start": chance.randint(150, 900)}
    for step in steps.values():
        truth[step.name] = step.result(sum(truth[parent] for parent in step.parents))
    model = SimulatedModel(steps, fault, faulty, chance.uniform(0.1, 0.8), truth)
    settings = {name: step.settings() for name, step in steps.items()}
    last = list(steps)[-1]

    def is_right(value: int | str | dict) -> bool:
        return (model.read(value) if isinstance(value, str) else amount_of(value)) == truth[last]

    settings[last]["checks"] = [{"oracle": {"python": "is_right"}}]  # it gives no value away
    pipeline = {"inputs": {"start": "number"}, "steps": settings}
    plan = chainflow.load(pipeline, functions={"is_right": is_right})
    with chainflow.Session(model) as session:
        result = session.run(plan, {"start": truth["start"]})
        recorded, probed = result.why(), probe(session, result, plan)
    assert recorded, "the planted fault must fail the row"
    assert probed
    blamed = {"first failed check": result.failures[0].step, "why": recorded.origin.step}
    return blamed | {"why --probe": probed.origin.step}, model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500, help="for each kind of fault")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    missed: Counter[str] = Counter()
    for fault in FAULTS:
        scores: dict[str, Counter[str]] = {}
        for case in range(arguments.cases):
            blamed, model = run_case(fault, f"{arguments.seed} {fault} {case}")
            for method, step in blamed.items():
                verdict = "right" if step == model.faulty else "wrong" if step else "undecided"
                scores.setdefault(method, Counter())[verdict] += 1
            if fault == "arithmetic slip" and blamed["why"] != model.faulty:
                missed[model.planted_wording] += 1
        print(fault)
        for method, counts in scores.items():
            shares = (f"{v} {counts[v] / counts.total():6.1%}" for v in ("right", "wrong"))
            print(f"  {method:20}", *shares, sep="  ")
    print("slips that `why` missed, by their wording:")
    for wording, count in missed.most_common():
        print(f"  {count:4}  {wording!r}")


if __name__ == "__main__":
    main()
