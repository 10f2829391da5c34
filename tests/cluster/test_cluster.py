"""On one real Ray cluster. Sessions join it as `auto`, and so assume no shared disk."""

import os
import shutil
import socket
import sys
import threading
from itertools import count, islice
from pathlib import Path

import pytest

import chainflow
from chainflow.api.resuming import open_job
from chainflow.cluster import RaySession
from chainflow.errors import ChainflowError, InputError, ModelError
from chainflow.evaluation import evaluate
from chainflow.events import Call, Result, RowStarted
from chainflow.trace.reading import SavedRun

ray = pytest.importorskip("ray")

from chainflow.cluster import connection, crew  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning",  # Ray leaves its log files and processes to the collector
    "ignore::FutureWarning:ray",
)

CALLS_F = {"inputs": {"n": "integer"}, "steps": {"out": {"python": "f", "with": {"n": "n"}}}}
VOTE = """
    model: markov:corpus.txt:1
    inputs: {n: integer}
    steps:
      out: {complete: "{{ n }} the", max_tokens: 6, samples: {max: 3, stop: never}}
"""
CORPUS = "the cat saw the dog and the bird saw the fox and the cat ran to the sea"


def numbers(total):
    return [{"n": n} for n in range(total)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, starter):
    """Gives the folder in which the node keeps what it was sent."""
    cache = tmp_path_factory.mktemp("node")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHAINFLOW_CACHE", str(cache))
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 4}')
        with connection.connected("local"):
            patch.undo()
            yield cache / "shipped"


@pytest.fixture(scope="module")
def session(cluster, tmp_path_factory):
    with RaySession("auto", workers=2, threads=1, trace_dir=tmp_path_factory.mktemp("runs")) as s:
        yield s


@pytest.fixture
def vote(write):
    write("corpus.txt", CORPUS)
    return chainflow.load(write("vote.yaml", VOTE))


def test_rows_are_shared_out_and_come_back_in_order(session):
    plan = chainflow.load(CALLS_F, functions={"f": lambda n: [n, os.getpid()]})
    outputs = [result.outputs["out"] for result in session.map(plan, numbers(300))]
    assert [n for n, _ in outputs] == list(range(300))
    assert len({pid for _, pid in outputs} - {os.getpid()}) == 2


def test_every_row_comes_out_once_when_a_worker_is_killed_midway(session, tmp_path):
    mark = tmp_path / "killed"

    def f(n):
        if n == 100 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return n

    results = list(session.map(chainflow.load(CALLS_F, functions={"f": f}), numbers(200)))
    assert mark.exists()
    assert [result.outputs["out"] for result in results] == list(range(200))
    saved = SavedRun(results[0].folder)
    for row in range(200):
        kinds = [type(event) for event in saved.events(row)]
        assert kinds.count(RowStarted) == kinds.count(Result) == 1


def test_samples_and_requests_are_those_of_one_machine(session, vote):
    def essence(result):
        calls = [(e.model, e.request, e.reply.text) for e in result.trace if isinstance(e, Call)]
        return result.status, result.outputs, result.failures, sorted(calls), len(result.trace)

    with chainflow.Session() as alone:
        expected = [essence(result) for result in alone.map(vote, numbers(8), seed=5)]
    assert [essence(result) for result in session.map(vote, numbers(8), seed=5)] == expected


def test_workers_need_none_of_the_original_files(session, write):
    write("real/helper.py", "FACTOR = 3")
    write("real/code.py", "from helper import FACTOR\ndef f(n): return n * FACTOR")
    write("real/sub/schema.json", '{"maximum": 3}')
    write(
        "real/sub/inner.yaml",
        "inputs: {n: integer}\nsteps: {same: {value: n, checks: [schema: schema.json]}}",
    )
    write(
        "real/main.yaml",
        """
        inputs: {n: integer}
        steps:
          triple: {python: "code.py:f", with: {n: n}}
          out: {pipeline: sub/inner.yaml, with: {n: triple}}
        """,
    )
    Path("link").symlink_to("real")
    plan = chainflow.load("link/main.yaml")
    Path("link").unlink()
    shutil.rmtree("real")
    _, good, bad = session.map(plan, numbers(3))
    assert good.outputs == {"out": {"same": 3}}
    assert bad.failures[0].check == "schema"


def test_a_neighbour_that_the_host_had_imported_is_sent_too(session, write, monkeypatch):
    write("hosts_helper.py", "FACTOR = 7")
    write("steps.py", "from hosts_helper import FACTOR\ndef f(n): return n * FACTOR")
    monkeypatch.syspath_prepend(Path.cwd())
    __import__("hosts_helper")
    plan = chainflow.load({"steps": {"out": {"python": "steps.py:f", "with": {"n": "2"}}}})
    assert [result.outputs for result in session.map(plan, [{}])] == [{"out": 14}]


def test_a_node_gets_a_local_gguf_file_once(session, cluster, starter, write):
    original = Path(shutil.copy(starter, "own.gguf"))
    step = {"complete": "One, two, three,", "max_tokens": 2}
    plan = chainflow.load({"model": "own.gguf", "steps": {"out": step}})

    def rows():
        original.unlink()
        yield from [{}, {}]

    assert all("four" in result.outputs["out"] for result in session.map(plan, rows()))
    (copy,) = cluster.rglob("own.gguf")
    assert copy.stat().st_size == starter.stat().st_size
    copy.unlink()


def test_a_resumed_row_reuses_its_recorded_calls(session, write):
    log = Path("log").absolute()

    def f(n):
        with log.open("a") as lines:
            print(n, file=lines)
        return n

    def g(n):
        return n if log.with_name("mended").exists() else 1 // (n - 1)

    steps = CALLS_F["steps"] | {"last": {"python": "g", "with": {"n": "out"}}}
    plan = chainflow.load(CALLS_F | {"steps": steps}, functions={"f": f, "g": g})

    def run(**options):
        with open_job(session, plan, 0, "job", **options) as job:
            return [(r.ok, kept) for r, kept in job.results(numbers(3), session.run_numbered)]

    assert run() == [(True, False), (False, False), (True, False)]
    write("mended", "")
    assert run(redo_failed=True) == [(True, True), (True, False), (True, True)]
    assert sorted(log.read_text().split()) == ["0", "1", "2"]


def test_eval_scores_as_on_one_machine(cluster, vote):
    def scores(**options):
        rows = [row | {"gold": "cat"} for row in numbers(12)]
        vary = {"max_tokens": [1], "samples": [1, 3]}
        return [
            v.to_dict()["correct"] for v in evaluate(vote.path, rows, vary=vary, **options).variants
        ]

    assert scores(ray="auto", workers=1, threads=1) == scores() != [0, 0]


def test_an_endless_source_is_read_only_so_far_ahead(session):
    taken = count()
    results = session.map(
        chainflow.load(CALLS_F, functions={"f": lambda n: n}), ({"n": n} for n in taken)
    )
    assert [result.row for result in islice(results, 5)] == list(range(5))
    results.close()
    assert next(taken) < 600


def test_a_bad_row_is_an_error_of_that_row_alone(session):
    plan = chainflow.load(CALLS_F, functions={"f": lambda n: n})
    results = list(session.map(plan, [{"n": "x"}, {"n": threading.Lock()}, {"n": 1}]))
    assert [result.status for result in results] == ["error", "error", "ok"]


def test_only_a_function_that_is_used_must_be_picklable(session):
    unsendable = threading.Lock().acquire
    plan = chainflow.load(CALLS_F, functions={"f": lambda n: n, "unused": unsendable})
    assert all(result.ok for result in session.map(plan, numbers(1)))
    with pytest.raises(InputError, match="the function 'f' cannot be sent to Ray workers"):
        list(session.map(chainflow.load(CALLS_F, functions={"f": unsendable}), numbers(1)))


def test_a_missing_model_ends_the_run(session):
    with pytest.raises(ModelError, match="there is no file at"):
        list(session.map({"model": "absent.gguf", "steps": {"a": {"prompt": "hi"}}}, [{}]))


def test_a_row_that_always_kills_its_worker_ends_the_run(cluster, monkeypatch):
    monkeypatch.setattr(crew, "RETRIES", 0)
    plan = chainflow.load(CALLS_F, functions={"f": lambda n: os._exit(1)})
    with (
        RaySession("auto", threads=1, workers=1) as own,
        pytest.raises(ChainflowError, match="a Ray worker is lost"),
    ):
        list(own.map(plan, numbers(1)))


def test_too_few_cpus_is_an_error(cluster):
    with pytest.raises(InputError, match="too few CPUs: 4 on 1 node"):
        RaySession("auto", workers=5)


def test_cpus_that_stay_busy_are_an_error(session, monkeypatch):
    monkeypatch.setattr(crew, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(InputError, match="did not free 4 CPU"):
        RaySession("auto")


def test_the_local_cluster_listens_on_loopback_and_has_no_dashboard(cluster):
    import psutil  # Ray brings it along

    family = psutil.Process().children(recursive=True)
    alive = [process for process in family if process.status() != "zombie"]
    sockets = [s for process in alive for s in process.net_connections() if s.status == "LISTEN"]
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} == {"127.0.0.1"}
    assert not any(part.endswith("dashboard.py") for p in alive for part in p.cmdline())


@pytest.mark.parametrize(
    ("nodes", "workers", "threads", "shares"),
    [
        ([8], None, None, (1, 8)),
        ([8], 3, None, (3, 2)),
        ([8, 4], None, None, (2, 4)),
        ([6, 6], 3, None, (3, 3)),
        ([8, 4], None, 3, (3, 3)),
    ],
)
def test_workers_get_equal_shares_that_fit_the_nodes(nodes, workers, threads, shares):
    assert crew.share_out(nodes, workers, threads) == shares


def test_stdout_holds_only_results_though_a_worker_prints_and_dies(cli, write):
    write(
        "steps.py",
        """
        import os
        def f(n):
            print("noise", flush=True)
            if not os.path.exists("died"):
                os.mkdir("died")
                os._exit(1)
            return n
        """,
    )
    write("p.yaml", "inputs: {n: integer}\nsteps: {out: {python: 'steps.py:f', with: {n: n}}}")
    write("rows.csv", "n\n7\n")
    done = cli("run", "p.yaml", "--data", "rows.csv", "--ray", "local", "--workers", 1, "--json")
    assert Path("died").exists()
    assert [line["outputs"] for line in done.lines] == [{"out": 7}]


def test_why_view_and_replay_work_on_a_run_that_joined_by_address(cluster, cli, write):
    write(
        "p.yaml",
        """
        model: script:replies.yaml
        inputs: {n: integer}
        steps:
          working: {prompt: "{{ n }}", output: number, reasoning: true}
          total: {value: working + 1, checks: [oracle: {equals: n}]}
        """,
    )
    write("replies.yaml", "working: 17 * 24 = 398")
    write("rows.csv", "n\n399\n409\n")
    address = ray.get_runtime_context().gcs_address
    on_loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    explained = []
    for where in ([], ["--ray", address, "--workers", 1, "--threads", 1]):
        done = cli("run", "p.yaml", "--data", "rows.csv", "--json", *where, env=on_loopback)
        assert [line["status"] for line in done.lines] == ["ok", "failed"], done.err
        explained += cli("why", "--json").lines
    assert explained[0] == explained[1]
    assert explained[1]["origin"]["step"] == "working"
    assert cli("view", "-o", "run.html").code == 0
    assert "17 * 24 is 408" in Path("run.html").read_text()
    assert "0 made" in cli("replay", "--offline").err


def test_a_cluster_that_cannot_be_reached_is_an_error(cli, write):
    write("rows.csv", "question\nwhy\n")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = cli("run", "direct", "--data", "rows.csv", "--ray", address)
    assert (done.code, done.out) == (2, "")
    assert f"cannot reach Ray at '{address}'" in done.err


@pytest.mark.parametrize(
    ("option", "message"), [("--ray", "--ray needs --data"), ("--workers", "--workers needs --ray")]
)
def test_an_option_without_its_partner_is_refused(cli, option, message):
    assert message in cli("run", "quickstart", option, "2").err


def test_without_ray_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r'pip install "\.\[ray\]"'):
        RaySession("local")
