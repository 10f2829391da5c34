"""One contender on one job, in a process of its own and from an empty cache. Prints JSON."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from jobs import JOBS, Job
from peers import FOR_RAW_TEXT, ExampleServer, LlamaLoop, LlamaServer, Server, common_fields

import chainflow
from chainflow.testing import Script

AGAIN = "chainflow, next call"
WARM_UP = {"steps": {"warm": {"complete": "Warming up, and nothing more. " * 55, "max_tokens": 1}}}
LOOP_SCRIPT = """
import json, sys, llama_cpp
threads = int(sys.argv[2])
llama = llama_cpp.Llama(
    sys.argv[1], n_ctx=2048, n_threads=threads, n_threads_batch=threads, flash_attn=True,
    verbose=False,
)
print(llama.create_completion(**json.loads(sys.argv[3])))
"""


def start_server(task: dict) -> Server:
    kind = LlamaServer if task["contender"] == "llama-server" else ExampleServer
    return kind(task["program"], Path(task["model"]), task["threads"], task["slots"])


def watch_decoding() -> dict:
    """Count the rows that go to llama.cpp, and its time on them and on growing its cache."""
    from chainflow.backends.llama.native import Context, lib
    from chainflow.backends.llama.resources import SLOTS

    totals = {"llama_seconds": 0.0, "decoded_rows": 0}

    def timed(work: Callable, rows: Callable[[object], int]) -> Callable:
        def call(context: object, given: object) -> object:
            started = time.perf_counter()
            outcome = work(context, given)
            totals["llama_seconds"] += time.perf_counter() - started
            totals["decoded_rows"] += rows(given)
            return outcome

        return call

    def real_rows(batch: object) -> int:
        return sum(batch.seq_id[row][0] < SLOTS for row in range(batch.n_tokens))  # no fillers

    lib.llama_decode = timed(lib.llama_decode, real_rows)
    Context.grow = timed(Context.grow, lambda cells: 0)
    return totals


def over_rows(task: dict, job: Job) -> dict:
    name, totals, server = task["contender"], {}, None
    if name.startswith("chainflow"):
        model, totals = task["model"], watch_decoding()
    elif name == "Llama loop":
        model = LlamaLoop(Path(task["model"]), task["threads"])
    else:
        model = server = start_server(task)
    plan = chainflow.load(job.pipeline(stops_early=name == "chainflow"))
    rows = job.data(task["share"])
    with chainflow.Session(model, threads=task["threads"]) as session, closing(server or session):
        session.run(WARM_UP)
        prefill_rate = totals and totals["decoded_rows"] / totals["llama_seconds"]
        totals.update(dict.fromkeys(totals, 0))
        if server:
            server.samples = job.samples
            server.together = task.get("together", min(job.samples, task["slots"]))
        started = time.perf_counter()
        if name == "Llama loop":  # a row at a time, which lets it reuse the most
            results = [session.run(plan, row, seed=seed) for seed, row in enumerate(rows)]
        else:
            results = list(session.map(plan, rows))
        seconds = time.perf_counter() - started
        own_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        peak = server.peak_bytes() if server else own_peak
    if broken := [result for result in results if result.status == "error"]:
        raise RuntimeError(f"{name}: {broken[0].failures[0]}")
    right = job.is_right and sum(job.is_right(r.inputs, r.outputs["result"]) for r in results)
    tokens = sum(result.usage.output_tokens for result in results)
    figures = {"seconds": seconds, "peak": peak, "tokens": tokens, "right": right}
    return figures | totals | {"rows": len(rows), "prefill_rate": prefill_rate}


def cold_start(task: dict, job: Job) -> dict:
    """From no process to the answer."""
    (row,), pipeline, requests = job.data(1), job.pipeline(stops_early=True), []
    with chainflow.Session(Script({"result": requests.append})) as session:
        session.run(pipeline, row)
    fields, model, threads = common_fields(requests[0]), task["model"], str(task["threads"])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.yaml").write_text(json.dumps(pipeline))
        run = [sys.executable, "-m", "chainflow", "run", "job.yaml", "--model", model]
        run += ["--threads", threads, "-i"]
        ours = [*run, f"text={row['text']}"]
        commands = {
            "chainflow": ours,
            AGAIN: ours,
            "Llama loop": [sys.executable, "-c", LOOP_SCRIPT, model, threads, json.dumps(fields)],
        }
        if task["contender"] == AGAIN:
            subprocess.run([*run, "text=What is 2 + 3?"], cwd=folder, capture_output=True)
        started = time.perf_counter()
        if command := commands.get(task["contender"]):
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return {"seconds": time.perf_counter() - started}
        with closing(start_server(task)) as server:
            server.post(fields)
            return {"seconds": time.perf_counter() - started}


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    if given["end_token"] is not None:
        FOR_RAW_TEXT["logit_bias"] = {given["end_token"]: -100}
    print(json.dumps((cold_start if given["job"] == 6 else over_rows)(given, JOBS[given["job"]])))
