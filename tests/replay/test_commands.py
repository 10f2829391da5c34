from pathlib import Path

import pytest

PIPELINE = """
inputs: {n: number}
steps:
  a: {prompt: "{{ n }}", output: number}
  b: {prompt: "{{ a }}", output: number}
  c: {value: a + b, checks: [oracle: {assert: c > n}]}
"""


@pytest.fixture
def ran(cli, write):
    write("p.yaml", PIPELINE)
    write("s.yaml", "a: 1\nb: [1, 9]")
    write("rows.csv", "n,c\n5,10\n0,10\n1,2\n")
    return cli("run", "p.yaml", "--data", "rows.csv", "--model", "script:s.yaml", "--json")


def test_why_explains_the_rows_that_went_wrong_and_probing_saves_no_run(ran, cli):
    [line] = cli("why", "--json").lines
    assert (line["row"], line["origin"]["step"], line["unchecked"]) == (0, None, ["a", "b"])
    assert "b: drawing it anew cured the row in 8 of 8" in cli("why", "--probe").out
    assert len(list(Path(".chainflow").glob("*/"))) == 1
    refused = cli("why", "--row", 7)
    assert (refused.code, "from 0 to 2" in refused.err) == (2, True)


def test_a_run_replays_from_another_folder_with_its_script_gone(ran, cli, write, monkeypatch):
    [folder] = Path(".chainflow").absolute().glob("*/")
    Path("s.yaml").unlink()
    monkeypatch.chdir(write("elsewhere/file", "").parent)
    again = cli("replay", folder, "--json")
    assert [r | {"usage": 0} for r in again.lines] == [r | {"usage": 0} for r in ran.lines]
    assert (again.code, "nothing changed; calls: 6 reused, 0 made" in again.err) == (1, True)


def test_the_verdicts_of_an_evaluation_follow_a_replay(ran, cli):
    cli("eval", "p.yaml", "--data", "rows.csv", "--gold", "c", "--model", "script:s.yaml")
    assert "2 of 3 rows went wrong" in cli("why").out
    told = cli("replay", "--set", "b=9").err
    assert "row 1: changed: c: 2 -> 10" in told
    assert "right: 1 -> 2 of 3; won 2, lost 1" in told
    assert [(r["row"], r["noticed"]["check"]) for r in cli("why", "--json").lines] == [(2, "gold")]
