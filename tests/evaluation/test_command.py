import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

from chainflow import InputError
from chainflow.evaluation import evaluate
from support.evaluating import Parrot, pipeline, rows

DOUBLE = "inputs: {n: number}\nsteps: {a: {value: n * 2, output: number}}"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found |= {tag, *(name for name, _ in attributes)}


def test_json_has_a_line_for_each_variant_and_a_low_score_is_no_failure(cli, write):
    write("right.yaml", "answer: 27")
    write("mute.yaml", "other: 1")
    models = "model=script:right.yaml,script:mute.yaml"
    done = cli(
        "eval", "direct", "--data", "word_problems", "--limit", 4, "--vary", models, "--json"
    )
    right, mute = done.lines
    assert done.code == 0
    assert (right["pipeline"], right["rows"], right["accuracy"]) == ("direct", 4, 0.25)
    assert right["interval"] == pytest.approx([0.0456, 0.6994], abs=1e-4)
    assert (mute["errors"], mute["comparison"]["losses"]) == (4, 1)
    assert Path(".chainflow", right["run"]).is_dir()


def test_a_table_from_standard_input_serves_every_pipeline(cli, write):
    write("one/p.yaml", DOUBLE)
    write("two/p.yaml", DOUBLE.replace("* 2", "* 3"))
    table = "N;Truth\n1,25;2,5\n2;4\n3;6;extra\n"
    arguments = "one/p.yaml", "two/p.yaml", "--data", "-", "--gold", "truth=a", "--no-trace"
    done = cli("eval", *arguments, "--report", "r.html", stdin=table)
    words = " ".join(done.out.split())
    assert "one/p.yaml 66.7% 20.8–93.9% 2/3 1" in words
    assert "two/p.yaml: no clear difference" in words
    assert "standard input:4: the row has 3 cells" in words
    assert "66.7%" in Path("r.html").read_text(encoding="utf-8")
    assert not Path(".chainflow").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--vary", "sampels=1,2"], "did you mean 'samples'?"),
        (["--gold", "truth"], "there is no column 'truth'"),
        (["--report", "rows.csv"], "exists and is not a report"),
        (["--report", "nowhere/r.html"], "there is no folder"),
    ],
)
def test_a_bad_call_is_refused_before_the_model_loads(cli, write, arguments, said):
    write("rows.csv", "question,gold\n1 + 1?,2\n")
    done = cli("eval", "direct", "--data", "rows.csv", "--model", "missing.gguf", *arguments)
    assert (done.code, done.out) == (2, "")
    assert said in done.err


def test_a_file_comes_before_a_bundled_or_generated_set_of_its_name(write):
    source = "inputs: {question: text}\nsteps: {a: {value: 1}}"
    assert evaluate(source, "arithmetic:3").rows == evaluate(source, "word_problems").rows == 100
    assert evaluate(source, "arithmetic:2:7", limit=150).rows == 150
    write("word_problems", '{"question": "One?", "gold": 1}\n')
    assert evaluate(source, "word_problems").variants[0].verdicts == [True]


@pytest.mark.parametrize(
    ("data", "said"),
    [("arithmetic", "DEPTH"), ("arithmetic:0", "from 1 to"), ([], "no rows"), ([1], "mappings")],
)
def test_data_that_gives_no_rows_is_refused(data, said):
    with pytest.raises(InputError, match=said):
        evaluate(DOUBLE, data)


def test_the_report_has_its_plots_fetches_nothing_and_shows_users_text_as_text():
    markup = '"><img src=x><script>{{ 7*7 }}</script>'
    source = pipeline(f"checks: [regex: {json.dumps(markup[:13])}]")
    data = [
        {markup: row["gold"], "says": row["says"]}
        for row in rows((markup, markup + "!"), ("a", "b"))
    ]
    vary = {"samples": [1, 2], "a.description": [markup]}
    page = evaluate(source, data, markup, vary=vary, model=Parrot()).to_html()
    tags = Tags(page).found
    assert {"svg", "polyline", "circle"} <= tags
    assert not tags & {"script", "img", "link", "src", "href"}
    assert "&lt;script&gt;{{ 7*7 }}" in page
