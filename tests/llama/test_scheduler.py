"""The scheduler, against a fake memory that notices every unsound use of a cache."""

from array import array
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainflow.backends.llama.resources import Limits
from chainflow.backends.llama.scheduler import Job, Scheduler

KINDS = ["plain", "window", "stateful"]
ROOMY = Limits(context=2000, cells=4000, slots=24, seats=16, batch=128)


class Cell:
    def __init__(self, token):
        self.token = token


class FakeMemory:
    def __init__(self, kind, limits):
        self.kind, self.rewinds = kind, kind == "plain"
        self.sequences = [[] for _ in range(limits.slots)]

    @property
    def used(self):
        return len(set().union(*self.sequences))

    def can_rewind(self, sequence, length):
        near = len(self.sequences[sequence]) - length < 4
        return self.rewinds or (self.kind == "window" and near)

    def copy(self, source, target, length):
        assert not self.sequences[target]
        assert 0 < length <= len(self.sequences[source])
        assert length == len(self.sequences[source]) or self.can_rewind(source, length)
        self.sequences[target] = self.sequences[source][:length]

    def truncate(self, sequence, length):
        assert length == 0 or self.rewinds
        del self.sequences[sequence][length:]


class Driver:
    """Plays the engine's part. Each job's reply is fixed beforehand, in runs of tokens."""

    def __init__(self, kind="plain", limits=ROOMY):
        self.limits = limits
        self.memory = FakeMemory(kind, limits)
        self.scheduler = Scheduler(self.memory, limits)
        self.replies = {}
        self.finished = []
        self.computed = self.passes = 0

    def submit(self, prompt, reply=(), since=1.0):
        job = Job(array("i", prompt), len(prompt), len(prompt) + sum(map(len, reply)) + 1)
        self.replies[job] = list(reply)
        self.scheduler.submit(job, since)
        return job

    def remove(self, job):
        self.scheduler.remove(job)
        del self.replies[job]

    def leap(self, job, runs):
        """Take some of a job's reply with no pass, as when earlier draws tell it."""
        for _ in self.replies[job][:runs]:
            job.tokens.extend(self.replies[job].pop(0))
        self.scheduler.reseat(job)

    def step(self):
        runs = self.scheduler.plan()
        assert bool(runs) == bool(self.replies)
        assert sum(len(run.tokens) for run in runs) <= self.limits.batch
        assert len({run.sequence for run in runs}) == len(runs)
        for run in runs:
            cells = self.memory.sequences[run.sequence]
            assert run.start == len(cells)
            cells += map(Cell, run.tokens)
            self.computed += len(run.tokens)
            for job in run.jobs:
                assert [cell.token for cell in cells] == list(job.tokens)
        self.scheduler.commit(runs)
        self.passes += 1
        assert self.memory.used == self.scheduler.cache.used <= self.limits.cells
        for job in [job for run in runs for job in run.jobs]:
            if self.replies[job]:
                job.tokens.extend(self.replies[job].pop(0))
            else:
                self.remove(job)
                self.finished.append(job)

    def drain(self):
        deadline = self.passes + 20_000
        while self.replies:
            self.step()
            assert self.passes < deadline


def words(first, length):
    return list(range(first, first + length))


def singly(tokens):
    return [[token] for token in tokens]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    kind=st.sampled_from(KINDS),
    seats=st.integers(1, 8),
    spare_slots=st.integers(1, 4),
    cells=st.sampled_from([120, 160, 400, 2000]),
    batch=st.sampled_from([1, 8, 64, 512]),
    seed=st.integers(0, 10_000),
)
def test_every_job_ends_and_reads_only_its_own_tokens(kind, seats, spare_slots, cells, batch, seed):
    random = Random(seed)
    driver = Driver(kind, Limits(120, cells, seats + spare_slots, seats, batch))
    prompts = [words(100, 40), words(200, 20), [1]]
    jobs = []
    for _ in range(30):
        stem = random.choice(prompts)
        prompt = stem[: random.choice([50, random.randint(1, 50)])]
        prompt += random.choices([1, 2], k=random.choice([0, 0, 1, 12]))
        reply = [random.choices([1, 2], k=random.choice([1, 1, 4])) for _ in range(14)]
        prompts.append(prompt)
        jobs.append(driver.submit(prompt, reply[: random.randint(0, 14)]))
        for _ in range(random.choice([0, 0, 0, 1, 9])):
            driver.step()
        if driver.replies and random.random() < 0.4:
            driver.leap(random.choice(list(driver.replies)), random.randint(1, 10))
        if driver.replies and random.random() < 0.15:
            jobs.remove(cancelled := random.choice(list(driver.replies)))
            driver.remove(cancelled)
    driver.drain()
    assert set(driver.finished) == set(jobs)
    assert not any(slot.busy for slot in driver.scheduler.cache.slots)


@pytest.mark.parametrize("kind", KINDS)
def test_a_cold_burst_computes_its_common_prefix_once(kind):
    driver = Driver(kind)
    jobs = [driver.submit(words(0, 300) + words(1000 + 10 * n, 10)) for n in range(40)]
    driver.drain()
    assert driver.computed == 300 + 40 * 10
    assert [job.reused for job in jobs] == [0] + [300] * 39


@pytest.mark.parametrize("kind", KINDS)
def test_samples_share_their_rows_until_they_differ(kind):
    driver = Driver(kind)
    for sample in range(8):
        driver.submit(words(0, 50), singly([7, 7, 7, 100 + sample % 2, 9]))
    driver.drain()
    assert driver.computed == 50 + 3 + 2 * 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_hot_prefix_outlasts_a_flood_of_other_prompts(kind):
    driver = Driver(kind)
    for n in range(10):
        driver.submit(words(0, 200) + words(1000 + 10 * n, 10))
    for n in range(150):
        driver.submit(words(10_000 + 100 * n, 60))
    driver.drain()
    late = driver.submit(words(0, 200) + words(5000, 10))
    driver.drain()
    assert late.reused == 200


@pytest.mark.parametrize("kind", KINDS)
def test_prompts_sent_one_at_a_time_come_to_share_their_prefix(kind):
    driver = Driver(kind)
    for n in range(3):
        job = driver.submit(words(0, 100) + words(1000 + 10 * n, 10))
        driver.drain()
    assert job.reused == 100


def test_a_continuation_finds_its_cells_although_the_queue_is_long():
    driver = Driver()
    first = driver.submit(words(0, 30), singly(words(30, 5)), since=0.0)
    for n in range(200):
        driver.submit(words(1000 + 50 * n, 30), singly(words(0, 8)))
    while first not in driver.finished:
        driver.step()
    driver.step()
    repair = driver.submit([*words(0, 34), 999], since=0.0)
    driver.drain()
    assert repair.reused == 34


def test_a_job_that_leaps_to_where_a_cancelled_one_stands_still_ends():
    driver = Driver()
    leaper = driver.submit(words(0, 20), singly([7, 8]))
    cancelled = driver.submit([*words(0, 20), 7, 8], singly([9]))
    while len(leaper.tokens) < 21:
        driver.step()
    driver.scheduler.commit(runs := driver.scheduler.plan())
    for run in runs:
        driver.memory.sequences[run.sequence] += map(Cell, run.tokens)
    driver.leap(leaper, 1)
    driver.remove(cancelled)
    driver.drain()
    assert leaper in driver.finished


def test_replies_that_outgrow_the_cache_take_turns():
    driver = Driver(limits=Limits(context=400, cells=400, slots=8, seats=6))
    jobs = [driver.submit(words(1000 * n, 10), singly(words(0, 380))) for n in range(1, 6)]
    driver.drain()
    assert driver.finished == jobs
    assert driver.computed < 1.5 * 5 * 390


@pytest.mark.parametrize(("prompt", "reply"), [(1900, 0), (5, 30)])
def test_an_endless_stream_of_small_jobs_starves_nobody(prompt, reply):
    driver = Driver(limits=Limits(context=2000, cells=2000, slots=24, seats=16, batch=128))
    for n in range(300):
        while len(driver.replies) < 30:
            driver.submit([10_000 + len(driver.replies), *words(100 * n, 40)])
        if n == 3:
            patient = driver.submit(words(50_000, prompt), singly(words(0, reply)))
        driver.step()
        if n > 3 and patient in driver.finished:
            return
    pytest.fail("the job never finished")


def test_the_cache_makes_room_for_one_very_long_prompt():
    driver = Driver(limits=Limits(context=30_000, cells=36_000, slots=8, seats=4))
    assert driver.scheduler.capacity < 10_000
    driver.submit(words(0, 29_000))
    driver.drain()
    assert driver.computed == 29_000


@pytest.mark.parametrize(("length", "capacity"), [(20, 4096), (900, 12_288)])
def test_the_cache_grows_only_if_it_keeps_the_batches_thin(length, capacity):
    driver = Driver(limits=Limits(context=30_000, cells=40_000, slots=96, seats=64))
    for n in range(100):
        driver.submit(words(1000 * n, length), singly(words(0, 40)))
    driver.drain()
    assert driver.scheduler.capacity == capacity


@pytest.mark.parametrize("kind", KINDS)
def test_a_votes_later_samples_do_not_compute_its_prompt_each_time(kind):
    driver = Driver(kind)
    for parting in range(12, 0, -1):
        job = driver.submit(words(0, 500), singly([*words(7, parting), 100 + parting, 9]))
        if parting < 12:
            driver.leap(job, parting)
        driver.drain()
    assert driver.computed < 3 * 500
