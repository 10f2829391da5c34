"""The calculator check: every arithmetic claim in a text is true.

Text flows one way: `tokens`, `formulas` (the prose taken out), `arithmetic` (exact values) and
`claims` (true or false). `grounding`, `conclusion` and `repair` build on the claims.
"""

from chainflow_validators.calculator.check import Calculator

__all__ = ["Calculator"]
