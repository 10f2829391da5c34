"""The JSON Schema of pipeline files, for editors. It is generated from the models."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import models_json_schema

from chainflow.check import Check
from chainflow.fields import Options
from chainflow.spec.models import Defaults, Input, Pipeline, Step


def pipeline_schema(checks: Mapping[str, type[Check]]) -> dict[str, Any]:
    """The loader validates section by section, so here the sections are joined up again."""
    models: list[type[Options]] = [Pipeline, Input, Defaults, Step, *checks.values()]
    refs, schema = models_json_schema([(model, "validation") for model in models])
    ref = {model: refs[model, "validation"] for model in models}
    definitions = schema["$defs"]
    root = definitions.pop(Pipeline.__name__)
    root["required"] = ["steps"]
    root["properties"]["inputs"]["additionalProperties"] = ref[Input]
    root["properties"]["steps"]["additionalProperties"] = ref[Step]
    root["properties"]["defaults"] |= ref[Defaults]
    entry = {name: {"anyOf": [ref[check], {"type": "null"}]} for name, check in checks.items()}
    entry["on_fail"] = definitions[Step.__name__]["properties"]["on_fail"]
    for holder in (Step, Defaults):
        definitions[holder.__name__]["properties"]["checks"]["items"] = {
            "type": ["string", "object"],  # other names may be the user's own checks
            "examples": list(checks),
            "properties": entry,
        }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
