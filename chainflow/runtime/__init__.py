"""The one executor. It runs rows through a plan and tells what happens as events.

From the outside in: `rows` runs a row, `flow` its steps, `step` their items and attempts,
`attempt` one try, `calls` one model call. `schedule`, `policy`, `votes` and `prompts` are pure.
"""

from chainflow.runtime.context import Models, Past, Run
from chainflow.runtime.rows import run_row

__all__ = ["Models", "Past", "Run", "run_row"]
