"""Read one step into a node, and hold it to the rules that span several of its settings."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from chainflow.errors import suggest
from chainflow.plan.examples import ExampleReader, blanks
from chainflow.plan.graph import Node, Plan, Reads, Shot
from chainflow.plan.references import Names
from chainflow.spec.checks import NamedCheck, read_check
from chainflow.spec.document import Document, Where
from chainflow.spec.folder import Folder
from chainflow.spec.models import KINDS, MODEL_KINDS, Defaults, ModelDefaults, Step
from chainflow.spec.validation import validate
from chainflow.values.types import SchemaType, Text

_KINDS_WITH = dict.fromkeys(ModelDefaults.model_fields, MODEL_KINDS) | {
    "system": ("prompt",),
    "pure": ("python",),
    "arguments": ("python", "pipeline"),
}
_SINGLE_BRACES = re.compile(r"(?<![\w{}^])\{(\w+)\}")  # not LaTeX, as in \frac{a}{b}


@dataclass
class StepReader:
    name: str
    document: Document
    folder: Folder
    defaults: Defaults

    @property
    def written(self) -> dict[str, Any]:
        settings = self.document.data["steps"][self.name]
        return settings if isinstance(settings, dict) else {}

    def where(self, key: str) -> Where:
        """Where a setting of this step was written: in the step, or in `defaults`."""
        inherited = key not in self.written and key in self.defaults.model_fields_set
        return ("defaults", key) if inherited else ("steps", self.name, key)

    def read(self, load_nested: Callable[[str, Where], Plan | None]) -> Node | None:
        """The node, still without its references. None if nothing of it can be used."""
        where, settings = ("steps", self.name), self.document.data["steps"][self.name]
        mistakes_before = len(self.document.mistakes)
        step = validate(Step, settings, self.document, where, self.folder)
        kinds = [key for key in _given(self.written) if key in KINDS]
        if len(kinds) > 1:
            message = f"a step has one kind, but this has both `{kinds[0]}` and `{kinds[1]}`"
            self._report(kinds[1], message, "make two steps of it")
        elif not kinds and len(self.document.mistakes) == mistakes_before:
            hint = f"give it one of: {', '.join(KINDS)}"
            self.document.report(where, f"the step '{self.name}' does nothing", hint, at_key=True)
        if step is None or not kinds:
            return None
        step = self._with_defaults(step, kinds[0])
        checks = (
            read_check(entry, self.document, (*self.where("checks"), index), self.folder)
            for index, entry in enumerate(step.checks)
        )
        declared = SchemaType(step.output_schema) if step.output_schema else step.output
        return Node(
            name=self.name,
            kind=kinds[0],
            step=step,
            type=declared or (Text() if kinds[0] in MODEL_KINDS or step.reasoning else None),
            checks=tuple(named for named in checks if named and self._applies(named, step)),
            line=self.document.line(where),
            nested=load_nested(step.pipeline, self.where("pipeline")) if step.pipeline else None,
        )

    def link(self, node: Node, names: Names) -> Node:
        """The node with its references resolved and its examples rendered."""
        step = node.step
        per_item = ["format", *(("item", "previous") if step.for_each else ())]
        provided = [*per_item, "feedback", *(("sample",) if step.samples else ())]

        def resolve(key: str, settings: Any, provided: list[str]) -> Reads:
            return names.resolve(settings, self.where(key), provided)

        body = resolve("with", step.arguments, provided)
        for key in ("prompt", "complete", "system", "value"):
            body |= resolve(key, getattr(step, key), provided)
        before = (
            body | resolve("when", step.when, per_item) | resolve("for_each", step.for_each, [])
        )
        # These run once the step has a value, so they may use its own name.
        after = resolve("on_fail", step.on_fail, per_item)
        after |= resolve("retry", step.retry, [*per_item, "feedback"])
        for named in node.checks:
            after |= names.resolve(named.check, named.where, provided)
            after |= names.resolve(named.on_fail, (*named.where[:-1], "on_fail"), per_item)
        self._check_rules(node, body, names)
        return replace(
            node,
            reads=before | after,
            parents=tuple(sorted(before.steps | (after.steps - {self.name}))),
            places_feedback="feedback" in body.locals,
            shots=self._shots(node, body, names),
        )

    def _with_defaults(self, step: Step, kind: str) -> Step:
        for field in step.model_fields_set:
            if kind not in (kinds := _KINDS_WITH.get(field, KINDS)):
                key = Step.model_fields[field].alias or field
                self._report(key, f"`{key}` is for {' and '.join(kinds)} steps, not {kind}")
        own = step.model_fields_set
        if own & {"output", "output_schema"}:
            own = own | {"output", "output_schema"}
        if kind not in MODEL_KINDS:  # repeating a function is never something to inherit
            own = own | {"samples", "reasoning"}
        inherited = {
            field: getattr(self.defaults, field)
            for field in self.defaults.model_fields_set - own
            if kind in _KINDS_WITH.get(field, KINDS)
        }
        return step.model_copy(update=inherited)

    def _applies(self, named: NamedCheck, step: Step) -> bool:
        """A default check of votes is for the steps that hold one."""
        return "checks" in self.written or bool(step.samples) or not named.check.needs_samples

    def _check_rules(self, node: Node, body: Reads, names: Names) -> None:
        step = node.step
        if step.output and step.output_schema:
            self._report("output_schema", "give `output` or `output_schema`, not both")
        votes = step.samples and step.samples.max > 1
        if votes and step.temperature == 0 and "sample" not in body.locals:
            message = "at temperature 0 every sample is the same, so the vote would mean nothing"
            self._report("temperature", message, "raise it, or leave it out")
        for named in node.checks:
            if named.check.needs_samples and not step.samples and "samples" not in self.written:
                message, hint = f"`{named.name}` judges a vote", "add `samples: 5` to the step"
                self.document.report(named.where, message, hint, at_key=True)
        for name in ("item", "previous") if step.for_each else ():
            if name in names.inputs or name in names.steps:
                message = f"`for_each` needs the name `{name}`, which this pipeline has taken"
                self._report("for_each", message, "rename that input or step")
        if node.nested and (step.arguments or not self.written.get("with")):
            self._check_call(step, node.nested)

    def check_braces(self, node: Node, unused_inputs: Collection[str]) -> None:
        """Other tools write {name}. Here the model would get those letters, and answer anyway."""
        for key in ("system", "prompt", "complete") if unused_inputs else ():
            template = getattr(node.step, key)
            words = " ".join(template.unquoted_words()) if template else ""
            for name in dict.fromkeys(_SINGLE_BRACES.findall(words)):
                if name in unused_inputs:
                    message = f"{{{name}}} would be sent as it stands, and nothing uses that input"
                    hint = f"write {{{{ {name} }}}}, or put it in {{% raw %}}...{{% endraw %}}"
                    self.document.report(self.where(key), message, hint, word=name)

    def _check_call(self, step: Step, nested: Plan) -> None:
        unknown = step.arguments.keys() - nested.inputs.keys()
        for name in unknown:
            message, hint = f"{step.pipeline} has no input '{name}'", suggest(name, nested.inputs)
            self.document.report((*self.where("with"), name), message, hint, at_key=True)
        for name in nested.required_inputs if not unknown else ():
            if name not in step.arguments:
                message = f"{step.pipeline} needs the input '{name}'"
                self._report("pipeline", message, f"add `with: {{{name}: ...}}`")

    def _shots(self, node: Node, body: Reads, names: Names) -> tuple[Shot, ...]:
        step = node.step
        if not (step.examples and (template := step.prompt or step.complete) and node.type):
            return ()
        provided = blanks(body.locals, node)
        reply_type, where = None if step.reasoning else node.type, self.where("examples")
        reader = ExampleReader(step.examples, template, reply_type, provided, names, where)
        return reader.shots(self.folder)

    def _report(self, key: str, message: str, hint: str = "") -> None:
        self.document.report(self.where(key), message, hint, at_key=True)


def _given(settings: dict[str, Any]) -> list[str]:
    """`prompt:` with nothing after it gives no prompt, but null is a fine `value`."""
    return [key for key, value in settings.items() if value is not None or key == "value"]
