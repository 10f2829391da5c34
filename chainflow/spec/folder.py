"""What a pipeline reaches outside its own file: data, Python code and model files.

Every path is relative to the pipeline file, and every file read is kept for the fingerprint.
"""

import importlib.util
import symtable
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from chainflow.check import Check
from chainflow.errors import HintError, Mistake, PipelineError, suggest
from chainflow.fields import Function
from chainflow.model import ModelSpec
from chainflow.spec.reader import file_text, read_text

_importing = threading.RLock()  # sys.path is shared by all threads


@dataclass
class Loading:
    """What a pipeline and the pipelines nested in it share while they load."""

    checks: Mapping[str, type[Check]]
    functions: Mapping[str, Callable[..., Any]]
    run_code: bool
    """False only reads Python files, to see that the names in them exist."""
    files: dict[str, str] = field(default_factory=dict)
    modules: dict[Path, ModuleType] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)


def _not_loaded(*_: Any, **__: Any) -> Any:
    raise RuntimeError("the pipeline was loaded with run_code=False")


@dataclass
class Folder:
    """The surroundings of one pipeline file."""

    path: Path
    loading: Loading

    def text(self, path: Path) -> str:
        key = str(path.resolve())
        if key not in self.loading.files:
            self.loading.files[key] = file_text(path)
        return self.loading.files[key]

    def data(self, path: str) -> Any:
        file = self.path / path
        try:
            document = read_text(self.text(file), str(file))
        except PipelineError as error:
            self.loading.mistakes += error.mistakes
            raise HintError(f"{path} is not valid YAML or JSON") from None
        self.loading.mistakes += document.mistakes
        return document.data

    def model(self, spec: str) -> str:
        return str(ModelSpec.parse(spec).anchored(self.path))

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
        file = (self.path / name_of_file).resolve()
        root = self.path.resolve()
        if not file.is_relative_to(root) or "site-packages" in file.relative_to(root).parts:
            hint = "put a small file beside the pipeline that imports what you need"
            raise HintError(f"{name_of_file} is not one of the pipeline's own files", hint)
        source = self.text(self.path / name_of_file)
        try:
            symbols = symtable.symtable(source, str(file), "exec").get_symbols()
        except SyntaxError as error:
            raise HintError(f"{name_of_file}:{error.lineno}: {error.msg}") from None
        defined = [s.get_name() for s in symbols if s.is_assigned() or s.is_imported()]
        if name not in defined:
            raise HintError(f"{name_of_file} defines no '{name}'", suggest(name, defined))
        return getattr(self._module(file, source), name, None) if self.loading.run_code else None

    def _module(self, file: Path, source: str) -> ModuleType:
        if file in self.loading.modules:
            return self.loading.modules[file]
        # A name of its own, so that a file called json.py hides nothing.
        name = f"_chainflow_{file.stem}_{hash(file) & 0xFFFFFFFF:x}"
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        with _importing:
            sys.path.append(str(file.parent))  # so that it can import its neighbours
            try:
                # From the text that was fingerprinted, and with no __pycache__ left behind.
                exec(compile(source, file, "exec", dont_inherit=True), vars(module))
            except (Exception, SystemExit) as error:
                frames = traceback.extract_tb(error.__traceback__)
                line = [frame.lineno for frame in frames if frame.filename == str(file)] or [1]
                cause = f"{type(error).__name__}: {error}"
                raise HintError(f"{file.name}:{line[-1]}: {cause}") from None
            finally:
                sys.path.remove(str(file.parent))
        self.loading.modules[file] = module
        return module
