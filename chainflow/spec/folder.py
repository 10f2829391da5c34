"""What a pipeline reaches outside its own file: data, Python code and model files.

Every path is relative to the pipeline file, and every file read is kept for the fingerprint.
"""

import os
import symtable
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chainflow.check import Check
from chainflow.errors import HintError, InputError, Mistake, PipelineError, suggest
from chainflow.fields import Function
from chainflow.model import ModelSpec
from chainflow.spec.modules import Modules, is_own_file
from chainflow.spec.reader import file_text, read_text
from chainflow.values.jsontext import parse_json
from chainflow.values.types import ValueType


@dataclass
class Loading:
    """What a pipeline and the pipelines nested in it share while they load."""

    checks: Mapping[str, type[Check]]
    functions: Mapping[str, Callable[..., Any]]
    run_code: bool
    """False only reads Python files, to see that the names in them exist."""
    files: dict[str, str] = field(default_factory=dict)
    modules: Modules = field(default_factory=Modules)
    mistakes: list[Mistake] = field(default_factory=list)
    texts: dict[Path, str] = field(default_factory=dict)
    """Each file by the path that named it. Filled in advance, it stands in for the disk."""
    models: dict[tuple[Path, str], str] = field(default_factory=dict)
    """Likewise, what each model spec meant in its folder."""


def real_path(path: Path) -> Path:
    """`Path.resolve` raises on a loop of links before Python 3.13. Reading the file reports it."""
    return Path(os.path.realpath(path))


def _not_loaded(*_: Any, **__: Any) -> Any:
    raise RuntimeError("the pipeline was loaded with run_code=False")


@dataclass
class Folder:
    """The surroundings of one pipeline file."""

    path: Path
    loading: Loading

    def text(self, path: Path) -> str:
        texts, named = self.loading.texts, path.absolute()
        if named not in texts:
            texts[named] = file_text(path)
        return self.loading.files.setdefault(str(path.resolve()), texts[named])

    def data(self, path: str) -> Any:
        file = self.path / path
        if file.suffix.lower() == ".json":  # YAML would misread 1e308 and refuse an escaped emoji
            text = self.text(file)
            try:
                return parse_json(text)
            except ValueError as error:
                raise HintError(f"{path}: {error}") from None
        try:
            document = read_text(self.text(file), str(file))
        except PipelineError as error:
            self.loading.mistakes += error.mistakes
            raise HintError(f"{path} is not valid YAML") from None
        self.loading.mistakes += document.mistakes
        return document.data

    def rows(
        self, path: str, types: Mapping[str, ValueType], required: Collection[str]
    ) -> list[dict[str, Any]]:
        """The rows of a data file."""
        from chainflow.data import read_rows  # here, because few pipelines need it

        try:
            return read_rows(path, self.text(self.path / path), types, required)
        except InputError as error:
            raise HintError(str(error).partition("\n")[0]) from None

    def model(self, spec: str) -> str:
        anchored = str(ModelSpec.parse(spec).anchored(self.path))
        return self.loading.models.setdefault((self.path.absolute(), spec), anchored)

    def function(self, reference: str) -> Function:
        if reference in self.loading.functions:
            return Function(reference, self.loading.functions[reference])
        if ".py:" not in reference:
            hint = suggest(reference, self.loading.functions)
            raise HintError(
                f"unknown function '{reference}'",
                hint or "write file.py:function, or register it with load(functions=...)",
            )
        target = self.python_object(reference)
        if self.loading.run_code and not callable(target):
            raise HintError(f"{reference} is not a function")
        source = self.text(self.path / reference.rpartition(":")[0])
        return Function(reference, target if self.loading.run_code else _not_loaded, source)

    def python_object(self, reference: str) -> Any:
        """What `file.py:name` refers to, or None if code may not run."""
        name_of_file, _, name = reference.rpartition(":")
        if "\0" in name_of_file:
            raise HintError("a file's name cannot hold a null character")
        file = real_path(self.path / name_of_file)
        if not is_own_file(file, self.path.resolve()):
            hint = "put a small file beside the pipeline that imports what you need"
            raise HintError(f"{name_of_file} is not one of the pipeline's own files", hint)
        source = self.text(self.path / name_of_file)
        try:
            symbols = symtable.symtable(source, str(file), "exec").get_symbols()
        except SyntaxError as error:
            raise HintError(f"{name_of_file}:{error.lineno or 1}: {error.msg}") from None
        except (RecursionError, MemoryError):  # how Python's parser meets its own limits
            raise HintError(f"{name_of_file} is nested too deeply to compile") from None
        defined = [s.get_name() for s in symbols if s.is_assigned() or s.is_imported()]
        if name not in defined:
            raise HintError(f"{name_of_file} defines no '{name}'", suggest(name, defined))
        if not self.loading.run_code:
            return None
        module = self.loading.modules.load(file, source)
        for neighbour in self.loading.modules.neighbour_files:
            self.text(neighbour)
        return getattr(module, name, None)
