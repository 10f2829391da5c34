"""All that a worker needs for a run, packed where the run began.

A worker builds the plan under its original paths, from texts that stand in for the disk. So model
specs, and with them the hashes of requests, are those of one machine, and records fit both.
"""

import glob
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from ray import cloudpickle

from chainflow.api.stamps import model_file, model_specs
from chainflow.cluster.parcels import Parcel, pieces_of
from chainflow.errors import InputError, ModelError
from chainflow.events import RunStarted
from chainflow.model import ModelSpec
from chainflow.plan import Plan, build_plan
from chainflow.runtime import Run
from chainflow.spec.folder import Loading
from chainflow.spec.modules import Modules, is_own_file


@dataclass(frozen=True)
class Pickled:
    """A host's object, with the words for it in an error at either end."""

    what: str
    data: bytes

    def load(self) -> Any:
        try:
            return cloudpickle.loads(self.data)
        except Exception as error:
            raise InputError(f"a Ray worker cannot load {self.what}: {error!r}") from None


def pickled(what: str, value: object) -> Pickled:
    try:
        return Pickled(what, cloudpickle.dumps(value))  # type: ignore[no-untyped-call]
    except Exception as error:
        raise InputError(f"{what} cannot be sent to Ray workers: {error}") from None


@dataclass(frozen=True)
class PackedPlan:
    key: str
    document: Pickled
    path: Path | None
    folder: Path
    texts: dict[Path, str]
    models: dict[tuple[Path, str], str]
    checks: Mapping[str, Pickled]
    functions: Mapping[str, Pickled]
    sources: Mapping[Path, str]
    code: Parcel
    """`sources` as files, because Python files import their neighbours from a disk."""

    @classmethod
    def of(cls, plan: Plan) -> "PackedPlan":
        assert plan.origin
        document, folder = plan.origin
        loading, written = folder.loading, "\0".join([repr(document.data), *plan.files.values()])

        def mentioned(kind: str, known: Mapping[str, object]) -> dict[str, Pickled]:
            return {n: pickled(f"the {kind} '{n}'", v) for n, v in known.items() if n in written}

        sources = _python_sources(plan)
        return cls(
            uuid4().hex,
            pickled("the pipeline", document),
            plan.path,
            folder.path,
            loading.texts,
            loading.models,
            mentioned("check", loading.checks),
            mentioned("function", loading.functions),
            sources,
            Parcel.of({_rootless(file): [text.encode()] for file, text in sources.items()}),
        )

    def build(self) -> Plan:
        loading = Loading(
            {name: check.load() for name, check in self.checks.items()},
            {name: function.load() for name, function in self.functions.items()},
            run_code=True,
            modules=_ShippedModules(self),
            texts=self.texts,
            models=self.models,
        )
        return build_plan(self.document.load(), self.path, self.folder, loading)


class _ShippedModules(Modules):
    def __init__(self, packed: PackedPlan) -> None:
        super().__init__()
        self._packed = packed

    def load(self, file: Path, source: str) -> ModuleType:
        sources = self._packed.sources
        if file not in sources:  # its path went through a link that this node lacks
            file = next(path for path, text in sources.items() if text == source)
        return super().load(self._packed.code.unpack() / _rootless(file), source)


def _rootless(file: Path) -> Path:
    return file.relative_to(file.anchor)


def _python_sources(plan: Plan) -> dict[Path, str]:
    """A plan lacks the neighbours that this process had imported before, so they are added."""
    assert plan.origin
    loading = plan.origin[1].loading
    sources = {Path(name): text for name, text in plan.files.items() if name.endswith(".py")}
    sources |= {file: loading.texts[file] for file in loading.modules.neighbour_files}
    folders = {file.parent for file in sources}
    imported = {
        file: name.partition(".")[0]
        for name, module in sys.modules.copy().items()
        if (file := Path(getattr(module, "__dict__", {}).get("__file__") or "")).suffix == ".py"
        and any(_is_imported_from(folder, name, file) for folder in folders)
    }
    unread = list(sources.values())
    while unread:
        words = set(re.findall(r"\w+", " ".join(re.findall(r".*\bimport\b.*", unread.pop()))))
        for file, package in imported.items():
            if package in words and file not in sources and file.exists():
                sources[file] = file.read_text(encoding="utf-8-sig")
                unread.append(sources[file])
    return sources


def _is_imported_from(folder: Path, name: str, file: Path) -> bool:
    top = name.partition(".")[0]
    return is_own_file(file, folder) and file.relative_to(folder).parts[0] in (top, f"{top}.py")


@dataclass(frozen=True)
class PackedModel:
    """A GGUF file, a script or a corpus."""

    spec: str
    file: Path
    parcel: Parcel

    @classmethod
    def of(cls, spec: str, file: Path) -> "PackedModel":
        split = re.fullmatch(r"(.+-)\d{5}(-of-\d{5}\.gguf)", file.name)
        parts = file.parent.glob(f"{glob.escape(split[1])}?????{split[2]}") if split else [file]
        try:
            return cls(spec, file, Parcel.of({Path(p.name): pieces_of(p) for p in sorted(parts)}))
        except OSError as error:
            raise ModelError(f"cannot send the model '{spec}' to Ray workers: {error}") from None

    def unpack(self) -> str:
        """The spec of this node's copy."""
        parsed, copy = ModelSpec.parse(self.spec), self.parcel.unpack() / self.file.name
        return str(replace(parsed, name=parsed.name.replace(str(self.file), str(copy), 1)))


@dataclass(frozen=True)
class PackedRun:
    header: RunStarted
    plan: PackedPlan
    models: Mapping[str, PackedModel]


class Shipper:
    """Packs each plan and each model once for a session."""

    def __init__(self, *, shares_disk: bool) -> None:
        self._shares_disk = shares_disk
        self._plans = WeakKeyDictionary[Plan, PackedPlan]()
        self._models: dict[str, PackedModel] = {}

    def pack(self, run: Run) -> PackedRun:
        if run.plan not in self._plans:
            self._plans[run.plan] = PackedPlan.of(run.plan)
        for spec in model_specs(run.plan, run.models) - self._models.keys():
            if file := self._file_to_send(spec):
                self._models[spec] = PackedModel.of(spec, file)
        return PackedRun(run.header, self._plans[run.plan], dict(self._models))

    def _file_to_send(self, spec: str) -> Path | None:
        """A missing file is left to the worker, which says so only if a step needs it."""
        if self._shares_disk or not ModelSpec.parse(spec).is_file:
            return None
        file = model_file(spec)
        return file if file and file.is_file() else None
