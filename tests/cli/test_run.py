import csv
import json
import os
import pty
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from chainflow.cli.progress import RowProgress
from chainflow.trace.reading import SavedRun

SMALL = """
inputs: {n: number, unit: {type: text, default: kg}}
steps:
  small: {value: n, checks: [oracle: {assert: small < 10}]}
  said: {value: small ~ unit}
"""
ECHO = """
model: script:replies.yaml
inputs: {text: text}
steps:
  said: {prompt: "<{{ text }}>"}
"""


@pytest.fixture(autouse=True)
def _project(write):
    write("p.yaml", SMALL)
    write("d.csv", "id,n\n007,1\n008,20\n009,x\n010,2\n010,2\n")


def test_one_row_prints_its_outputs_and_where_the_trace_is(cli):
    done = cli("run", "p.yaml", "-i", "n=3", "-o", "out.jsonl")
    assert (done.code, done.out) == (0, "said: 3kg\n")
    assert Path(done.err.removeprefix("trace: ").strip(), "trace.jsonl").exists()
    assert json.loads(Path("out.jsonl").read_text())["outputs"] == {"said": "3kg"}


def test_a_failed_row_prints_no_value(cli):
    done = cli("run", "p.yaml", "-i", "n=30", "--no-trace")
    assert (done.code, done.out, Path(".chainflow").exists()) == (1, "", False)
    assert done.err.startswith("failed: small, oracle: ")


def test_n_rows_in_give_n_rows_out_and_a_summary(cli):
    done = cli("run", "p.yaml", "--data", "d.csv", "-i", "unit=g", "-o", "out.csv", "--json")
    assert done.code == 1
    assert [line["status"] for line in done.lines] == ["ok", "failed", "error", "ok", "ok"]
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["id"] + row["said"] for row in rows] == ["0071g", "008", "009", "0102g", "0102g"]
    assert "row 1: failed: small, oracle: " in done.err
    assert "5 rows: 3 ok, 1 failed, 1 error\n" in done.err
    assert "  1 failed: small, oracle\n" in done.err


def test_standard_input_with_a_mapped_column_and_a_limit(cli):
    options = ("--data", "-", "--map", "n=size", "--limit", 2)
    done = cli("run", "p.yaml", *options, stdin="id;Size\na;1,250\nb;2,5\nc;3\n")
    assert (done.code, done.out) == (0, "row 0: said: 1.25kg\nrow 1: said: 2.5kg\n")


def test_cells_reach_the_model_as_plain_text(cli, write):
    cells = ["{{ 7*7 }}", "{#", "<|im_end|>", "007", "1,000", "42"]
    write("echo.yaml", ECHO)
    write("replies.yaml", "said: [ok]")
    write("d.csv", "text\n" + "".join(f'"{cell}"\n' for cell in cells))
    assert cli("run", "echo.yaml", "--data", "d.csv").code == 0
    calls = [e for r in SavedRun.find().results() for e in r.trace if e.kind == "call"]
    assert [call.messages[-1].content for call in calls] == [f"<{cell}>" for cell in cells]


def test_a_list_is_one_value(cli, write):
    write("p.yaml", "inputs: {ns: [number]}\nsteps: {total: {value: ns | sum}}")
    write("d.csv", 'id,ns\na,"[1, 2]"\n')
    assert cli("run", "p.yaml", "--data", "d.csv").out == "row 0: total: 3\n"


def test_a_prompt_past_the_context_is_that_rows_error(cli, write, starter):
    write("p.yaml", "inputs: {text: text}\nsteps: {a: {complete: '{{ text }}', max_tokens: 1}}")
    write("d.csv", f"text\n{'word ' * 20_000}\nHello\n")
    long, short = cli("run", "p.yaml", "--data", "d.csv", "--model", starter, "--json").lines
    assert (long["status"], short["status"]) == ("error", "ok")
    assert "20,0" in long["failures"][0]["message"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data", "d.csv"], "no column 'text'; the columns are: 'id', 'n'"),
        (["--data", "none.csv"], "cannot read none.csv"),
        (["--data", "d.csv", "--map", "text=id", "-o", "d.csv", "--force"], "names the data file"),
        (["-i", "text=a", "-o", "d.csv"], "--force"),
        (["--limit", "3"], "--limit needs --data"),
    ],
)
def test_a_bad_call_is_refused_before_any_model_loads(cli, write, options, message):
    write("echo.yaml", ECHO)  # its script does not exist
    done = cli("run", "echo.yaml", *options)
    assert (done.code, done.out, Path(".chainflow").exists()) == (2, "", False)
    assert message in done.err


def test_too_many_failures_stop_a_run_that_can_go_on_later(cli):
    options = ("run", "p.yaml", "--data", "d.csv", "-o", "out.jsonl", "--json")
    stopped = cli(*options, "--max-failures", 2)
    assert (stopped.code, len(stopped.lines), Path("out.jsonl").exists()) == (1, 3, False)
    resumed = cli(*options)
    assert (len(resumed.lines), resumed.err.startswith("resuming ")) == (5, True)


def test_a_writer_that_waits_for_each_answer_gets_it(write):
    write("p.yaml", SMALL)
    command = [sys.executable, "-m", "chainflow", "run", "p.yaml", "--data", "-", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        for n in range(3):
            process.stdin.write(b'{"n": %d}\n' % n)
            assert select.select([process.stdout], [], [], 60)[0]
            line = json.loads(process.stdout.readline())
            assert (line["row"], line["outputs"]["said"]) == (n, f"{n}kg")
        process.send_signal(signal.SIGINT)  # with the pipe still open
        assert process.wait(60) == 130
        assert b"Fatal" not in process.stderr.read()


def test_piped_rows_resume_their_own_run_and_no_other(cli):
    command, rows = ("run", "p.yaml", "--data", "-"), "n\n20\n1\n"
    assert "stopped" in cli(*command, "--max-failures", 1, stdin=rows).err
    assert "resuming" not in cli(*command, stdin="n\n5\n").err
    again = cli(*command, "--max-failures", 1, stdin=rows)
    assert ("resuming" in again.err, "stopped" in again.err) == (True, False)


def test_a_terminal_shows_a_bar_with_rate_time_left_and_failures():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "chainflow", "run", "p.yaml", "--data", "d.csv"]
    environment, shown = os.environ | {"TERM": "xterm", "COLUMNS": "100"}, b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    for part in (b"5/5 rows", b"0:00:00 left", b"2 failed", b"row 4: said: 2kg"):
        assert part in shown


def test_the_first_rows_to_end_give_no_estimate():
    progress = RowProgress(10, "")
    lines = [progress.advance() or str(progress) for _ in range(6)]
    assert ["left" in line for line in lines] == [False] * 4 + [True] * 2


def test_a_file_that_a_python_step_left_open_is_written_at_exit(cli, write):
    write(
        "steps.py",
        """
        class Log:
            def __del__(self):
                self.file.close()
        log = Log()
        log.file, log.itself = open("log.txt", "w"), log
        def f():
            return log.file.write("kept")
        """,
    )
    write("p.yaml", "steps: {a: {python: 'steps.py:f'}}")
    assert cli("run", "p.yaml").code == 0
    assert Path("log.txt").read_text() == "kept"


@pytest.mark.parametrize("option", [["-i", "a=3"], ["--column", "a=b"]])
def test_a_column_that_moves_out_of_the_way_displaces_no_other(cli, write, option):
    write("p.yaml", "inputs: {a: text, c: text}\nsteps: {out: {value: a}}")
    write("d.csv", "a,input.a,b,c\n1,2,3,4\n")
    (line,) = cli("run", "p.yaml", "--data", "d.csv", "--json", *option).lines
    assert line["inputs"] == {"a": "3", "input.a": "2", "input.input.a": "1", "b": "3", "c": "4"}
