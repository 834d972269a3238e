"""Run benchmark suites and rank the aims that were missed."""

import importlib
import math
from pathlib import Path

import click

from benchmarks.common import Result

SUITES = (
    "accuracy",
    "unseen",
    "front",
    "paper",
    "kernel",
    "training",
    "reading",
    "commands",
    "estimator",
    "emitted",
    "emitted_chips",
)


def _line(result: Result) -> str:
    value = f"{result.value:,.0f}" if abs(result.value) >= 1000 else f"{result.value:.4g}"
    bounds = ((">=", result.at_least), ("<=", result.at_most))
    aims = [f"aim {sign} {bound:.4g}" for sign, bound in bounds if bound is not None]
    remarks = [*aims, "MISSED" * result.missed, result.note]
    return f"{result.name:<64} {value:>9} {result.unit:<6} {'; '.join(filter(None, remarks))}".rstrip()


def _shortfall(result: Result) -> float:
    """How many times worse than its aim. An accuracy is compared by its error rate."""
    if result.at_least is None:
        return result.value / result.at_most if result.at_most else math.inf
    if result.unit == "%":
        return (100 - result.value) / max(100 - result.at_least, 1e-9)
    return result.at_least / max(result.value, 1e-9)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--full", is_flag=True, help="Use every table and seed, and the large inputs.")
def main(data: Path, suites: tuple[str, ...], full: bool) -> None:
    """Run SUITES, or all of them, on the tables in the folder DATA."""
    missed = []
    for suite in suites or SUITES:
        click.echo(f"\n# {suite}")
        for result in importlib.import_module(f"benchmarks.{suite}").run(data, full):
            click.echo(_line(result))
            missed += [result] * result.missed
    click.echo("\n# missed aims, worst first" if missed else "\n# no aim was missed")
    for result in sorted(missed, key=_shortfall, reverse=True):
        click.echo(_line(result))


if __name__ == "__main__":
    main()
