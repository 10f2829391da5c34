"""Prompts and expressions: sandboxed Jinja in which data stays data and numbers are exact."""

from chainflow.templates.compiled import Code, Expression, Quoted, Template
from chainflow.templates.environment import (
    Absent,
    EvaluationError,
    NestedOutputs,
    SkipError,
    skipped,
)

__all__ = [
    "Absent",
    "Code",
    "EvaluationError",
    "Expression",
    "NestedOutputs",
    "Quoted",
    "SkipError",
    "Template",
    "skipped",
]
