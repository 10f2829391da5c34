"""The HTML file: its assets inlined, its data as inert JSON, and a policy that runs no more."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from chainflow.errors import InputError
from chainflow.files import check_target, fields_of, opens_with, replacing, writing
from chainflow.trace.reading import SavedRun
from chainflow.viewer.summary import Summary

MAX_ROWS = 50_000
"""A browser holds the whole file in memory."""

_SCRIPTS = ("dom", "graph", "attempt", "row", "overview", "list", "main")
_SIGNATURE = b'<meta name="generator" content="chainflow view">'
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=fields_of)


def save(saved: SavedRun, path: Path, rows: range | None = None, *, force: bool = False) -> None:
    """Write the page for a run, or for some of its rows. Only its owner can read the file."""
    wanted = range(saved.rows)[rows.start : rows.stop] if rows else range(saved.rows)
    if rows and not wanted:
        raise InputError(f"there is no row {rows.start}: the run has {saved.rows:,}, from 0")
    if (count := sum(map(saved.has, wanted))) > MAX_ROWS:
        raise InputError(
            f"a page holds up to {MAX_ROWS:,} rows, not {count:,}; choose some with --rows"
        )
    remedy = "exists, and `view` did not write it; --force replaces it"
    check_target(path, lambda file: force or opens_with(_SIGNATURE, file), remedy)
    with writing(path), replacing(path, mode=0o600) as draft, draft.open("wb") as file:
        file.writelines(_render(saved, wanted))


def _render(saved: SavedRun, rows: range) -> Iterator[bytes]:
    style = _asset("style.css")
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    yield Template(_asset("page.html")).substitute(policy=policy, style=style).encode()
    summary = Summary(saved)
    for row in rows:
        if details := summary.add(row):
            yield _data(f"row-{row}", details)
    yield _data("run", summary.to_json())
    yield f"<script>{script}</script>\n".encode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _data(name: str, value: Any) -> bytes:
    """With no `<` in it, nothing can end the element early or open a comment."""
    text = _ENCODER.encode(value).replace("<", "\\u003c")
    element = f'<script type="application/json" id="{name}">{text}</script>\n'
    return element.encode(errors="backslashreplace")  # half a surrogate pair becomes its escape
