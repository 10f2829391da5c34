"""Read `--data`. A line that cannot be read becomes that row's error, and the rest go on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chainflow.errors import InputError
from chainflow.values.jsontext import parse_json


def read_rows(path: Path) -> Iterator[dict[str, Any] | InputError]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                row = parse_json(line.decode("utf-8-sig"))
                if not isinstance(row, dict):
                    raise ValueError("a row must be a JSON object")
                yield row
            except ValueError as error:
                yield InputError(f"{path}:{number}: {error}")
