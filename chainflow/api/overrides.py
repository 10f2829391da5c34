"""Change a pipeline's settings by name, as if its file had been edited."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from chainflow.errors import HintError, suggest
from chainflow.fields import Options
from chainflow.spec.document import Document
from chainflow.spec.models import MODEL_KINDS, Defaults, Examples, Pipeline, Retry, Samples, Step
from chainflow.templates import Quoted

_STEP_KEYS = [field.alias or name for name, field in Step.model_fields.items()]


def override(
    document: Document, settings: Mapping[str, Any], checks: Mapping[str, type[Options]]
) -> Document:
    """A document with each setting applied in turn. Raises HintError for a key that fits nowhere.

    Its text spells out the changed pipeline, and its places still point into the file.
    """
    editor = _Editor({**checks, "samples": Samples, "retry": Retry, "examples": Examples})
    data = document.data
    for key, value in settings.items():
        for path in _paths(data, key.split(".")):
            data = editor.put(_with_inherited(data, path), path, value)
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
    return Document(document.name, text, data, document.places, document.mistakes)


def _paths(data: dict[str, Any], key: list[str]) -> list[list[str]]:
    """The full paths that a key stands for."""
    first, steps = key[0], data["steps"]
    if first == "steps" and key[1:] and key[1] not in steps:
        raise HintError(f"there is no step '{key[1]}'", suggest(key[1], steps))
    if first in Pipeline.model_fields and not (first in steps and key[1:]):
        return [key]
    if first in steps and key[1:]:
        return [["steps", *key]]
    if first in steps and first not in _STEP_KEYS:
        raise HintError(f"'{first}' is a step", f"name one of its settings: {first}.SETTING")
    if first not in _STEP_KEYS:
        hint = suggest(first, dict.fromkeys([*steps, *_STEP_KEYS, *Pipeline.model_fields]))
        raise HintError(f"'{first}' is neither a setting nor a step", hint)
    return [[*holder, *key] for holder in _holders(data, key)]


def _holders(data: dict[str, Any], key: list[str]) -> list[list[str]]:
    """A bare setting changes wherever it is written, or else in every step that calls a model."""
    first, steps = key[0], data["steps"]
    holders = [["steps", name] for name, step in steps.items() if first in step]
    holders += [["defaults"]] if first in (data.get("defaults") or {}) else []
    if not holders and first in Defaults.model_fields and not key[1:]:
        holders = [["steps", name] for name, step in steps.items() if step.keys() & MODEL_KINDS]
    if not holders:
        raise HintError(f"no step has `{first}`", f"to give it to one, write STEP.{first}")
    return holders


def _with_inherited(data: dict[str, Any], path: list[str]) -> dict[str, Any]:
    """Copy a default into the step, so that changing one part of it keeps the others."""
    match path:
        case ["steps", name, key, *_] if key in (data.get("defaults") or {}):
            step = {key: data["defaults"][key]} | data["steps"][name]
            return data | {"steps": data["steps"] | {name: step}}
    return data


@dataclass
class _Editor:
    """It copies what it changes, because YAML aliases share their values."""

    groups: Mapping[str, type[Options]]
    """The settings that may have a short form."""

    def put(self, old: Any, path: list[str], value: Any, name: str = "") -> Any:
        """`old`, which stands under the key `name`, with `value` at `path`."""
        if name == "checks" and path:
            return self._put_in_checks(old if isinstance(old, list) else [old], path, value)
        group = self.groups.get(name)
        if group and group.shorthand and old is not None:
            field = group.model_fields.get(group.shorthand)
            short = (field and field.alias) or group.shorthand
            if not group.is_long_form(old):
                old = {short: old}
            elif not (path or value is None or group.is_long_form(value)):
                path = [short]  # `samples: 4` keeps the `stop` that stands beside `max`
        if not path:
            return value
        if not isinstance(old, dict | None):
            raise HintError(f"`{name}` has no setting '{path[0]}' inside it")
        old = old or {}
        return old | {path[0]: self.put(old.get(path[0]), path[1:], value, path[0])}

    def _put_in_checks(self, checks: list[Any], path: list[str], value: Any) -> list[Any]:
        entries = [{check: None} if isinstance(check, str) else check for check in checks if check]
        if not any(path[0] in entry for entry in entries):
            names = [name for entry in entries for name in entry]
            raise HintError(f"there is no check '{path[0]}'", suggest(path[0], names))
        return [self.put(entry, path, value) if path[0] in entry else entry for entry in entries]


class _Dumper(yaml.SafeDumper):
    """Writes YAML that chainflow's reader reads back as it was."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        # Quotes mark an item as text only inside [ ].
        has_text = any(isinstance(item, Quoted) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=has_text)

    def represent_quoted(self, data: Quoted) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", str.__str__(data), style='"')


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(Quoted, _Dumper.represent_quoted)
# PyYAML would leave the text 1e-3 unquoted, but YAML 1.2 reads that as a number.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?$"), list("-+.0123456789")
)
