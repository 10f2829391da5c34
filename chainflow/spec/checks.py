"""The entries of a `checks:` list: which check each names, and with what settings."""

from dataclasses import dataclass
from typing import Any

from chainflow.check import Check, Subject, Verdict
from chainflow.errors import HintError, suggest
from chainflow.fields import Options
from chainflow.spec.document import Document, Where
from chainflow.spec.folder import Folder
from chainflow.spec.models import OnFail
from chainflow.spec.validation import validate

ENTRY_POINTS = "chainflow.checks"


@dataclass(frozen=True)
class NamedCheck:
    """A check as one step uses it."""

    name: str
    check: Check
    on_fail: OnFail | None
    where: Where


class _NotLoaded(Check):
    """Stands in for a user's check when code may not run. It takes any settings."""

    shorthand = "settings"
    settings: Any = None

    @classmethod
    def is_long_form(cls, settings: Any) -> bool:
        return False

    def run(self, subject: Subject) -> Verdict:
        return Verdict("error", "the pipeline was loaded with run_code=False")


class _Policy(Options):
    on_fail: OnFail | None = None


def read_check(entry: Any, document: Document, where: Where, folder: Folder) -> NamedCheck | None:
    """Read `name`, or `{name: settings, on_fail: policy}`. None if it was reported as wrong."""
    entry = {entry: None} if isinstance(entry, str) else entry
    names = [key for key in entry if key != "on_fail"] if isinstance(entry, dict) else []
    if len(names) != 1:
        _report_shape(names, document, where)
        return None
    name = names[0]
    try:
        kind = _find(name, folder)
    except HintError as error:
        document.report((*where, name), str(error), error.hint, at_key=True)
        return None
    settings, holder = {} if entry[name] is None else entry[name], entry
    if isinstance(settings, dict) and "on_fail" in settings and "on_fail" not in entry:
        holder = settings  # one indent too deep can mean nothing else
        settings = {key: value for key, value in holder.items() if key != "on_fail"}
    chosen = {"on_fail": holder["on_fail"]} if "on_fail" in holder else {}
    policy = validate(_Policy, chosen, document, where, folder)
    check = validate(kind, settings, document, (*where, name), folder)
    if check is None or policy is None:
        return None
    return NamedCheck(name.rpartition(":")[2], check, policy.on_fail, (*where, name))


def _report_shape(names: list[str], document: Document, where: Where) -> None:
    if not names:
        document.report(where, "a check is a name, or `name: settings`")
        return
    hint = suggest(names[1], ["on_fail"])
    if not hint.endswith("?"):
        hint = f"start each check with its own `-`, or indent this further if it is for {names[0]}"
    document.report((*where, names[1]), f"unknown key '{names[1]}'", hint, at_key=True)


def _find(name: str, folder: Folder) -> type[Check]:
    known = folder.loading.checks
    if name in known:
        kind: Any = known[name]
    elif ".py:" in name:
        kind = folder.python_object(name)
    else:
        from importlib.metadata import entry_points  # slow, and most pipelines never get here

        plugins = entry_points(group=ENTRY_POINTS)
        if name not in plugins.names:
            raise HintError(f"unknown check '{name}'", suggest(name, [*known, *plugins.names]))
        try:
            kind = plugins[name].load() if folder.loading.run_code else None
        except Exception as error:
            raise HintError(f"the plug-in for '{name}' cannot be loaded: {error!r}") from None
    if kind is None and not folder.loading.run_code:
        return _NotLoaded
    if not (isinstance(kind, type) and issubclass(kind, Check)):
        hint = "subclass chainflow.Check, or call a function with `oracle: {python: ...}`"
        raise HintError(f"'{name}' is not a check", hint)
    return kind
