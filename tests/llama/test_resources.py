import os
import sys

import pytest

from chainflow.backends.llama.resources import (
    Footprint,
    brief_spinning,
    choose_limits,
    free_memory,
    usable_cpus,
)

GIB = 1 << 30
VERSION_1 = {"proc/self/cgroup": "2:cpu,cpuacct:/a\n1:memory:/a"}
VERSION_2 = {"proc/self/cgroup": "0::/a/b"}
SIBLINGS = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
QUOTA_1 = "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_"


def machine(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's files")
@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({}, 8),
        (VERSION_2 | {"sys/fs/cgroup/a/b/cpu.max": "max 100000"}, 8),
        (VERSION_2 | {"sys/fs/cgroup/a/cpu.max": "250000 100000"}, 2),
        (VERSION_2 | {"sys/fs/cgroup/cpu.max": "50000 100000"}, 1),
        (VERSION_1 | {QUOTA_1 + "quota_us": "300000", QUOTA_1 + "period_us": "100000"}, 3),
        (VERSION_1 | {QUOTA_1 + "quota_us": "-1", QUOTA_1 + "period_us": "100000"}, 8),
        (
            {SIBLINGS.format(n): f"{n % 4},{n % 4 + 4}" for n in range(8)},
            4,
        ),
    ],
)
def test_threads_follow_affinity_quotas_and_physical_cores(files, cpus, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert usable_cpus(machine(tmp_path, files)) == cpus


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (VERSION_2 | {"sys/fs/cgroup/a/memory.max": "max"}, 4 * GIB),
        (VERSION_2 | {"sys/fs/cgroup/a/memory.max": str(GIB)}, GIB),
        (VERSION_1 | {"sys/fs/cgroup/memory/a/memory.limit_in_bytes": str(GIB)}, GIB),
    ],
)
def test_memory_is_the_least_of_what_is_free_and_what_is_allowed(files, expected, tmp_path):
    files = files | {"proc/meminfo": "MemTotal: 9999999 kB\nMemAvailable:  4194304 kB"}
    assert free_memory(machine(tmp_path, files)) == expected


def test_limits_shrink_to_fit_the_memory():
    model = Footprint(131_072, weight_bytes=4 * GIB, cell_bytes=128 << 10, state_bytes=0)
    assert choose_limits(model, 64 * GIB).context == 32_768
    tight = choose_limits(model, 6 * GIB)
    assert tight.context == tight.cells == 8192
    assert choose_limits(model, 6 * GIB, cells=100_000).context == 100_000


def test_large_recurrent_states_mean_fewer_sequences():
    limits = choose_limits(Footprint(8192, GIB, 1024, state_bytes=64 << 20), 64 * GIB)
    assert 1 < limits.seats < limits.slots == 8


@pytest.mark.parametrize("chosen", [None, "7"])
def test_the_environment_is_left_as_it_was(chosen, monkeypatch):
    monkeypatch.setattr(os, "environ", {"GOMP_SPINCOUNT": chosen} if chosen else {})
    with brief_spinning():
        assert os.environ["GOMP_SPINCOUNT"] == (chosen or "1000")
    assert os.environ.get("GOMP_SPINCOUNT") == chosen
