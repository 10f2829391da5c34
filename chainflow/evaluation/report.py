"""The report: one HTML file with no script and nothing to fetch. The template escapes all text."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from chainflow.errors import InputError
from chainflow.evaluation import tables
from chainflow.evaluation.plots import Axis, Plot, curve_plot
from chainflow.evaluation.results import Evaluation
from chainflow.version import __version__

_MARK = '<meta name="generator" content="chainflow eval'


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
    try:
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        if path.is_dir() or path.is_file():
            with path.open("rb") as file:
                opening = file.read(500)
            if opening and _MARK.encode() not in opening:
                raise InputError(f"{path} exists and is not a report; choose another name")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
