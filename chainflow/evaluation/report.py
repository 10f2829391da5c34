"""The report: one HTML file with no script and nothing to fetch. The template escapes all text."""

from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from chainflow.evaluation import tables
from chainflow.evaluation.plots import Axis, Plot, curve_plot
from chainflow.evaluation.results import Evaluation
from chainflow.files import check_target, opens_with, replacing, writing
from chainflow.version import __version__

_MARK = b'<meta name="generator" content="chainflow eval'


def to_html(evaluation: Evaluation) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    variants = evaluation.variants
    accuracy = Axis.for_scores(variant.score for variant in variants)
    costs = {variant.tokens_per_row for variant in variants}
    curves = [variant.curve for variant in variants if variant.curve]
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        tables=tables,
        accuracy=accuracy,
        cost_plot=Plot(Axis.reaching(max(costs)), accuracy) if len(costs) > 1 else None,
        curve_plot=curve_plot(curves) if curves else None,
        version=__version__,
    )


def check_destination(path: Path) -> None:
    """Raises InputError if a report cannot go there, or would replace anything but a report."""
    check_target(
        path, partial(opens_with, _MARK), "exists and is not a report; choose another name"
    )


def save(evaluation: Evaluation, path: Path) -> None:
    """The report quotes rows, so only its owner can read the file."""
    with writing(path), replacing(path, mode=0o600) as draft:
        draft.write_text(to_html(evaluation), "utf-8", errors="backslashreplace")
