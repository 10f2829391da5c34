"""Measure pipelines against known answers.

`variants` and `datasets` say what to run, `running` runs it, `scoring` (with `gold`, `checks` and
`curve`) fills in the `results`, and `tables` and `report` show them.
"""

from chainflow.evaluation.arithmetic import arithmetic_problems
from chainflow.evaluation.results import Evaluation, VariantResult
from chainflow.evaluation.running import evaluate

__all__ = ["Evaluation", "VariantResult", "arithmetic_problems", "evaluate"]
