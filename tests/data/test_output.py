import csv
import json
import os
from pathlib import Path

import pytest

from chainflow.data.output import open_output
from chainflow.errors import InputError
from chainflow.events import Failure, Result, Usage

pytestmark = pytest.mark.usefixtures("write")


def result(inputs, outputs, *failures):
    return Result(0, "failed" if failures else "ok", inputs, outputs, failures, Usage())


def save(name, *results, data=None, force=False):
    with open_output(Path(name), data=data, force=force) as output:
        for each in results or [result({"q": "a"}, {"a": 1})]:
            output.add(each)
        output.publish()
    return Path(name).read_text()


def table(*results):
    return list(csv.DictReader(save("out.csv", *results).splitlines(keepends=True)))


def test_json_lines_are_the_results():
    one = result({"q": "é"}, {"a": [1]})
    assert list(map(json.loads, save("out.jsonl", one, one).splitlines())) == [one.to_dict()] * 2


def test_a_table_has_every_rows_columns_and_its_failures():
    failure = Failure("a", "regex", 2, "no match")
    assert table(result({}, {"a": None}, failure), result({"q": "x\ny"}, {"a": [1]})) == [
        {"q": "", "a": "", "status": "failed", "failures": str(failure), "row": "0"},
        {"q": "x\ny", "a": "[1]", "status": "ok", "failures": "", "row": "0"},
    ]


def test_no_input_column_is_overwritten():
    [row] = table(result({"a": "mine", "status": "open"}, {"a": "new"}))
    assert (row["a"], row["status"]) == ("mine", "open")
    assert (row["output.a"], row["output.status"]) == ("new", "ok")


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"])
def test_a_formula_stays_text(text):
    [row] = table(result({text: text}, {"a": text, "n": -5, "t": "-1.5"}))
    assert (row[f"'{text}"], row["a"], row["n"], row["t"]) == (f"'{text}", f"'{text}", "-5", "-1.5")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl"])
def test_only_chainflows_own_file_is_replaced_without_force(write, name):
    ours = save(name)
    assert save(name) == ours
    write(name, ours.replace("\n", ",my notes\n"))
    with pytest.raises(InputError, match="--force"):
        save(name)
    assert save(name, force=True) == ours
    assert list(Path().iterdir()) == [Path(name)]


def test_the_data_file_is_refused_under_any_name(write):
    os.link(write("in.csv", "q\na\n"), "link.csv")
    with pytest.raises(InputError, match="names the data file"):
        save("link.csv", data="in.csv", force=True)


def test_the_old_file_stands_until_the_new_one_is_whole():
    before = save("out.jsonl")
    with open_output(Path("out.jsonl"), data=None, force=False) as output:
        output.add(result({}, {}))
    assert Path("out.jsonl").read_text() == before


def test_a_private_file_stays_private():
    save("out.csv")
    Path("out.csv").chmod(0o600)
    save("out.csv")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_two_runs_cannot_write_one_output():
    with (
        open_output(Path("out.csv"), data=None, force=False),
        pytest.raises(InputError, match="another run is writing"),
    ):
        save("out.csv")
