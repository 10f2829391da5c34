"""The five checks that chainflow ships. They see only the public check interface."""

from chainflow.check import Check
from chainflow_validators.agreement import Agreement
from chainflow_validators.calculator import Calculator
from chainflow_validators.oracle import Oracle
from chainflow_validators.regex import Regex
from chainflow_validators.schema import MatchesSchema

CHECKS: dict[str, type[Check]] = {
    "schema": MatchesSchema,
    "regex": Regex,
    "calculator": Calculator,
    "agreement": Agreement,
    "oracle": Oracle,
}
