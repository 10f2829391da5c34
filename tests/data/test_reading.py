import csv
import io
import json
import os
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chainflow.data import objects, open_data
from chainflow.errors import InputError
from chainflow.values.types import Number, Text

QUESTION = {"question": Text()}
AMOUNT = {"amount": Number()}
CLEAN = [{"question": "Why, café?", "id": "007"}, {"question": 'Say "hi"', "id": "1,000"}]
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(write):
    """The rows of a file, with the message in place of a row that cannot be read."""

    def read(content, name="d.csv", types=QUESTION, required=None, **options):
        write(name, content if isinstance(content, bytes) else content.encode())
        data = open_data(name, types, required=types if required is None else required, **options)
        rows = [row if isinstance(row, dict) else str(row) for row in data]
        assert data.total == len(rows) == len(list(data))
        return rows

    return read


COMMAS = '"Why, café?",007\n"Say ""hi""","1,000"\n'
SEMICOLONS = 'Why, café?;007\n"Say ""hi""";1,000\n'
FORMS = {
    "clean.csv": "question,id\n" + COMMAS,
    "mark.csv": '\ufeff"question",id\n' + COMMAS,
    "crlf.csv": ("question,id\n" + COMMAS).replace("\n", "\r\n"),
    "cr.csv": ("question,id\n" + COMMAS).replace("\n", "\r"),
    "semicolons.csv": "question;id\n" + SEMICOLONS,
    "sep.csv": "sep=;\nquestion;id\n" + SEMICOLONS,
    "tabs.csv": "question\tid\n" + SEMICOLONS.replace(";", "\t"),
    "blanks.csv": "\nquestion,id\n,\n\n" + COMMAS + " ,\n",
    "title.csv": "Survey, May\nExported,today\n\nquestion,id\n" + COMMAS,
    "title_like_the_input.csv": "Question\nquestion,id\n" + COMMAS,
    "capitals.csv": "Question ,id\n" + COMMAS,
    "typed.csv": 'question, id\n"Why, café?", 007\n"Say ""hi""", "1,000"',
    "empty_columns.csv": ("question,id\n" + COMMAS).replace("\n", ",,\n"),
    "lines.jsonl": "\ufeff" + "\r\n\n".join(map(json.dumps, CLEAN)),
    "keys.jsonl": "\n".join(map(json.dumps, CLEAN)).replace("question", "Question "),
    "array.json": json.dumps(CLEAN, indent=2),
    "array.jsonl": json.dumps(CLEAN),
    "objects.json": "\n".join(json.dumps(row, indent=2) for row in CLEAN),
    "table.txt": "question,id\n" + COMMAS,
    "lines.txt": "\n".join(map(json.dumps, CLEAN)),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_reads_the_same_however_it_was_saved(read, name):
    assert read(FORMS[name], name) == CLEAN


def test_a_line_of_a_single_column_is_one_cell(read):
    rows = read('question\nWhy, then; how?\n"a, b"\n"Hi" she said\n')
    assert [row["question"] for row in rows] == ["Why, then; how?", "a, b", '"Hi" she said']


def test_a_tab_file_needs_no_quoting(read):
    assert read('question\tid\n"Hi" she said\t1\n') == [{"question": '"Hi" she said', "id": "1"}]


def test_a_long_document_fits_in_a_cell(read):
    assert len(read(f"question,id\n{'x' * 500_000},1")[0]["question"]) == 500_000


def test_unnamed_and_repeated_columns_are_kept(read):
    assert read(",question,x,x\n0,a,1,2") == [
        {"column 1": "0", "question": "a", "x": "1", "x 4": "2"}
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.csv", b"id,question\n1,a\n2,b,c\n3,z", "the row has 3 cells and the header 2"),
        ("d.csv", b"id,question\n1,a\n2\n3,z", "the row has only 1 of the header's 2 cells"),
        ("d.csv", b'id,question\n1,a\n2,"b\n3,z', "the quotes do not pair up"),
        ("d.csv", b'id,question\n1,a\n2,"b\n3,"z"', "the quotes do not pair up"),
        ("d.csv", b"id,question\n1,a\n2,caf\xe9\n3,z", "the text is not UTF-8"),
        ("d.jsonl", b'{"question": "a"}\n\n{"que\n{"question": "z"}', "the JSON is cut off"),
        ("d.json", b'[{"question": "a"},\n\n[1],{"question": "z"}]', "a row must be a JSON object"),
        ("d.json", b'[{"question": "a"},\n\n{oops},{"question": "z"}]', "not valid JSON"),
    ],
)
def test_a_bad_row_spoils_only_itself(read, name, content, cause):
    first, bad, last = read(content, name)
    assert (first["question"], last["question"]) == ("a", "z")
    assert bad.startswith(f"{name}:3: {cause}")


def test_a_stray_quote_on_every_line_costs_no_more_than_a_second_reading(read):
    assert len(read("id,question\n" + '1","a\n' * 20_000)) == 20_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", b"Title\nid;body\n1;a\n", "no column 'question'; the columns are: 'id', 'body'"),
        ("d.jsonl", b'{"id": 1}\n{"body": 2}', "the columns are: 'id', 'body'"),
        ("d.csv", b"id,kind\n1,bug\n2,question\n3,bug", "the columns are: 'id', 'kind'"),
        ("d.csv", b"kind,body\nquestion,a\nquestion,b", "the columns are: 'kind', 'body'"),
        ("d.csv", b'id,body\n1,"Hi\nQuestion\nWhy?"\n2,b', "the columns are: 'id', 'body'"),
        ("d.csv", b"qestion\na", "--column question=qestion"),
        ("d.csv", b"question,question\na,b", "two columns are called 'question'"),
        ("d.csv", b"Question,QUESTION\na,b", "both 'Question' and 'QUESTION'"),
        ("d.csv", "question\na".encode("utf-16"), "save the file as UTF-8"),
        ("d.csv", b"\n", "d.csv is empty"),
        ("d.xlsx", b"PK", "save it as CSV"),
        ("d.json", b'[{"question": "a"},', "cut off"),
        ("d.json", b'[{"question": "a", {"question": "b"}', "never close"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("header", ["id,body", "question,langauge"])
def test_defaults_never_hide_the_wrong_file_or_a_misspelt_column(read, header):
    with pytest.raises(InputError, match="there is no column"):
        read(f"{header}\n1,2", types=QUESTION | {"language": Text()}, required=[])


def test_an_optional_input_is_none_where_its_cell_or_column_is_absent(read):
    types = QUESTION | {"tone": Text(), "size": Number()}
    rows = read("question,tone\na,\nb", types=types, required=["question"])
    assert rows == [{"question": q, "tone": None, "size": None} for q in "ab"]


def test_a_mapped_column_displaces_no_other(read):
    rows = read("question,Body\na,b\nc,d", columns={"question": "body"}, limit=1)
    assert rows == [{"input.question": "a", "Body": "b", "question": "b"}]


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (";", ["1,250", "12,5"], [1.25, 12.5]),
        (";", ["1.250", "-1.234,5", "2 000,25 €"], [1250, -1234.5, 2000.25]),
        (";", ["1,250", "12.5"], [1250, 12.5]),
        (",", ['"1,250"', "1.250"], [1250, 1.25]),
        (",", ['"12,5"', "3"], [12.5, 3]),
        ("\t", ["3.142"], [3.142]),
    ],
)
def test_a_column_shows_its_own_decimal_mark(read, delimiter, cells, values):
    rows = read("".join(f"x{delimiter}{cell}\n" for cell in ["amount", *cells]), types=AMOUNT)
    assert [Number().accept(row["amount"]) for row in rows] == values


@pytest.mark.parametrize("cells", ["1,250\nx;3", "1,250\nx;12,5\nx;12.5"])
def test_a_column_that_reads_two_ways_needs_its_mark_named(read, cells):
    content = f"id;amount\nx;{cells}"
    with pytest.raises(InputError, match=r"d.csv:\d: the column 'amount' reads two ways"):
        read(content, types=AMOUNT)
    assert read(content, types=AMOUNT, decimal=",")[0]["amount"] == "1.250"


def test_a_long_run_of_marks_in_a_number_column_is_no_hang(read):
    assert len(read("id,amount\n1," + "." * 1_000_000, types=AMOUNT)) == 1


@pytest.mark.parametrize("header", ["question,id", "\ufeffquestion,id", '\ufeff"question","id"'])
def test_files_that_were_joined_lose_their_later_headers(read, header):
    assert read(f"{header}\n{COMMAS}" * 2) == CLEAN * 2


def test_a_single_column_may_hold_its_own_name(read):
    assert read("question\nwhy\nquestion\n") == [{"question": "why"}, {"question": "question"}]


def test_a_pipe_is_read_only_as_far_as_is_needed_and_can_be_read_again():
    reading, writing = os.pipe()
    os.write(writing, b'{"question": "a"}\n{"question": "b"}\n')  # and it stays open
    data = open_data(f"/dev/fd/{reading}", QUESTION, required=QUESTION, limit=2)
    assert list(data) == list(data) == [{"question": "a"}, {"question": "b"}]
    assert data.total is None
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("name", ["d.csv", "d.json", "d.jsonl"])
def test_memory_does_not_follow_the_size_of_the_file(write, name):
    rows = [{"question": "x" * 2000}] * 2000
    texts = {"d.csv": "question\n" + ("x" * 2000 + "\n") * 2000, "d.json": json.dumps(rows)}
    write(name, texts.get(name, "\n".join(map(json.dumps, rows))).encode())
    tracemalloc.start()
    count = sum(1 for _ in open_data(name, QUESTION, required=QUESTION))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (count, peak < 1_000_000) == (2000, True)


TEXTS = st.lists(st.text('ab ,;\t"\n\r\\[]{}é', max_size=12), max_size=8)


@reusing_files
@given(TEXTS, st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_reads_back(read, texts, delimiter):
    rows = [{"id": str(n), "question": text} for n, text in enumerate(texts)]
    writer = csv.DictWriter(file := io.StringIO(), ["id", "question"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    assert read(file.getvalue()) == rows


@reusing_files
@given(TEXTS, st.integers(1, 9))
def test_a_json_array_reads_back_wherever_its_chunks_end(read, monkeypatch, texts, chunk):
    monkeypatch.setattr(objects, "_CHUNK", chunk)
    rows = [{"question": text, "list": [{text: 1}, 2]} for text in texts]
    assert read(json.dumps(rows), "d.json") == rows
