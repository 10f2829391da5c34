"""JSON Schema, drafts 3 to 2020-12: faults in a schema show at load, and no check can hang.

The modules beside this one import jsonschema, so they load only once a schema is made.
"""

from typing import Any

from chainflow.values.schemas.limits import SchemaLimitError, time_limit

__all__ = ["Schema", "SchemaLimitError"]


class Schema:
    """A checked schema. Formats are asserted, and a remote `$ref` is never fetched.

    Raises `ValueError`, with the place and the cause, if the document is no usable schema.
    """

    def __init__(self, document: Any) -> None:
        from chainflow.values.schemas.loading import load

        self.document = document
        self._validator = load(document)

    def problem(self, value: Any) -> str | None:
        """The most telling way in which a JSON value breaks the schema, or None if it is valid.

        Raises `PatternTimeoutError` or `SchemaLimitError` if no verdict was reached.
        """
        from chainflow.values.schemas.messages import most_telling

        with time_limit():
            return most_telling(self._validator.iter_errors(value))
