"""Import a pipeline's Python files, apart from those of every other pipeline."""

import importlib.util
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from chainflow.errors import HintError

PREFIX = "_chainflow_"
"""How the names of pipelines' modules begin."""

_importing = threading.RLock()  # sys.path and sys.modules are shared by all threads


def is_own_file(file: Path, folder: Path) -> bool:
    """Whether a file belongs to the pipeline in `folder`, and not to an environment under it."""
    return file.is_relative_to(folder) and "site-packages" not in file.relative_to(folder).parts


class Modules:
    """The Python files of one loaded pipeline, each run once."""

    def __init__(self) -> None:
        self._named: dict[Path, ModuleType] = {}
        self._neighbours: dict[Path, dict[str, ModuleType]] = {}
        self.neighbour_files: list[Path] = []
        """What the named files imported from beside them."""

    def load(self, file: Path, source: str) -> ModuleType:
        if file in self._named:
            return self._named[file]
        # A name of its own, so that a file called json.py hides nothing.
        name = f"{PREFIX}{file.stem}_{hash(file) & 0xFFFFFFFF:x}"
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        with _importing, self._beside(file.parent):
            try:
                exec(compile(source, file, "exec", dont_inherit=True), vars(module))
            except (Exception, SystemExit) as error:
                frames = traceback.extract_tb(error.__traceback__)
                line = [frame.lineno for frame in frames if frame.filename == str(file)] or [1]
                cause = f"{type(error).__name__}: {error}"
                raise HintError(f"{file.name}:{line[-1]}: {cause}") from None
        self._named[file] = module
        return module

    @contextmanager
    def _beside(self, folder: Path) -> Iterator[None]:
        """Let a file import its neighbours, and keep them from a pipeline in another folder."""
        ours = self._neighbours.setdefault(folder, {})
        hosts_too = any(Path(entry).resolve() == folder for entry in sys.path)
        before = set(sys.modules)
        sys.modules.update({name: ours[name] for name in ours.keys() - before})
        sys.path.append(str(folder))
        try:
            yield
        finally:
            sys.path.remove(str(folder))
            for name in sorted(sys.modules.keys() - before):
                file = Path(getattr(sys.modules[name], "__file__", None) or "/")
                if file.suffix == ".py" and is_own_file(file, folder):
                    self.neighbour_files.append(file)
                    if not hosts_too:  # or the host would get a second copy of its own module
                        ours[name] = sys.modules.pop(name)
