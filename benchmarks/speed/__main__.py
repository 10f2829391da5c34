"""chainflow beside its peers, in turn, on the same model, prompts, limits and threads.

    python benchmarks/speed [--llama-server PATH] [--example-server "PYTHON SERVER.PY"]

A server's first round tries each of its set-ups, and later rounds use its best. One that is far
behind the other server is not run again.
"""

import argparse
import compileall
import json
import shlex
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

from jobs import JOBS
from measure import AGAIN

import chainflow
import chainflow_validators
from chainflow.backends.files import fetch
from chainflow.backends.llama.resources import usable_cpus

FULL_VOTE = "chainflow, full vote"
FAR_BEHIND = 1.25


def numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-server", type=shlex.split, help="the built program")
    parser.add_argument("--example-server", type=shlex.split, help="the command that starts it")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--jobs", type=numbers, default=list(JOBS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--slots", type=numbers, default=[4, 8, 16, 32], help="for llama-server")
    parser.add_argument("--share", type=float, default=1.0, help="of each job's rows")
    parser.add_argument(
        "--end-token", type=int, help="to forbid the peers, if the model ends raw text at once"
    )
    parser.add_argument("--threads", type=int, default=usable_cpus())
    return parser.parse_args()


def contenders(arguments: argparse.Namespace, job: int) -> dict[str, list[dict]]:
    """Each contender's set-ups."""
    samples = JOBS[job].samples
    ours = ["chainflow", *[FULL_VOTE] * (samples > 1), *[AGAIN] * (job == 6)]
    setups = {name: [{}] for name in (*ours, "Llama loop")}
    counts = [1] if job == 6 else arguments.slots
    if program := arguments.llama_server:
        uncached = [*program, "--kv-unified", "--cache-ram", "0"]
        setups["llama-server"] = [{"program": uncached, "slots": slots} for slots in counts]
        if job != 6:  # its default, which keeps idle prompts in memory, helps on some jobs
            setups["llama-server"].append({"program": [*program, "--kv-unified"], "slots": 16})
    if program := arguments.example_server:
        clients = min(16, 32 // samples)  # it stalled when asked for more sequences than it has
        setups["example server"] = [{"program": program, "slots": clients, "together": samples}]
    return setups


def measure(task: dict) -> dict:
    command = [sys.executable, str(Path(__file__).with_name("measure.py")), json.dumps(task)]
    figures = task | json.loads(subprocess.check_output(command))
    print(
        f"  {task['contender']} {task.get('slots', '')}: {figures['seconds']:.2f} s",
        file=sys.stderr,
    )
    return figures


def race(arguments: argparse.Namespace, job: int) -> dict[str, list[dict]]:
    shared = {"job": job, "model": str(fetch(arguments.model).absolute())}
    shared |= {"threads": arguments.threads, "share": arguments.share}
    shared |= {"end_token": arguments.end_token}
    setups = contenders(arguments, job)
    runs: dict[str, list[dict]] = {name: [] for name in setups}
    for _ in range(arguments.rounds):
        for name, options in setups.items():
            tried = [(measure(shared | option | {"contender": name}), option) for option in options]
            figures, best = min(tried, key=lambda pair: pair[0]["seconds"])
            setups[name] = [best]
            runs[name].append(figures)
        servers = {name: of[-1]["seconds"] for name, of in runs.items() if "slots" in of[-1]}
        for name, seconds in servers.items():
            if seconds > FAR_BEHIND * min(servers.values()):
                setups.pop(name, None)
    return runs


def describe(name: str, runs: list[dict], ours: float) -> str:
    def middle(key: str) -> float:
        return median(run[key] for run in runs)

    first = runs[0]
    line = f"  {name:<22}{middle('seconds'):7.2f} s {middle('seconds') / ours:6.2f}x"
    if "tokens" in first:
        line += f" {middle('tokens'):7.0f} tokens {middle('peak') / 1e6:6.0f} MB"
    if first.get("right") is not None:
        line += f" {middle('right'):3.0f}/{first['rows']} right"
    if "slots" in first:
        line += f", {first['slots']} slots, {len(runs)} runs"
    if "llama_seconds" in first:
        outside = median(1 - run["llama_seconds"] / run["seconds"] for run in runs)
        pace = median(run["decoded_rows"] / run["seconds"] / run["prefill_rate"] for run in runs)
        line += f", {outside:.1%} outside llama.cpp, {pace:.0%} of the prefill rate"
    return line


def main() -> None:
    arguments = parse_arguments()
    for package in (chainflow, chainflow_validators):  # as pip does, but not for a checkout
        compileall.compile_dir(package.__path__[0], quiet=1)
    ratios: dict[str, list[float]] = {}
    for job in arguments.jobs:
        runs = race(arguments, job)
        times = {name: median(run["seconds"] for run in of) for name, of in runs.items()}
        print(f"{job}. {JOBS[job].title}")
        for name, of in runs.items():
            print(describe(name, of, times["chainflow"]), flush=True)
        fastest = min(time for name, time in times.items() if not name.startswith("chainflow"))
        for peer, time in (("the fastest peer", fastest), ("the Llama loop", times["Llama loop"])):
            for mode in ("chainflow", FULL_VOTE) if job != 6 else ():
                ours = times.get(mode, times["chainflow"])
                ratios.setdefault(f"{mode} against {peer}", []).append(time / ours)
    for title, of_jobs in ratios.items():
        print(f"{title}: {geometric_mean(of_jobs):.2f}x (geometric mean)")


main()
