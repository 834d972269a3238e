"""Run benchmark suites and rank the aims that were missed."""

import importlib
import math
from pathlib import Path

import click

from benchmarks.common import Result

# Each suite is a module. Its parts are functions there, and one without parts has `run`.
SUITES = {
    "training": ("tables", "threads", "small", "command", "paper", "mnist", "scaling"),
    "accuracy": ("defaults", "kilobyte", "larger", "peers", "gametes"),
    "scores": ("small", "ranking", "steadiness", "alarm", "shapes"),
    "effort": ("default", "letter", "mnist", "pendigits"),
    **dict.fromkeys(["untuned", "unseen", "front", "paper", "kernel", "reading"], ()),
    **dict.fromkeys(["commands", "estimator", "emitted_chips"], ()),
    "emitted": ("forest", "forms", "network", "host", "scripts"),
    "sensors": ("accuracy", "chip", "agreement", "training", "scaling"),
    "limits": ("chip", "columns"),
}
PARTS = {suite: [f"{suite}.{part}" for part in parts] or [suite] for suite, parts in SUITES.items()}
CHOICES = list(dict.fromkeys(name for suite, parts in PARTS.items() for name in (suite, *parts)))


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


@click.command(epilog=f"The choices are {', '.join(CHOICES)}.")
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("suites", nargs=-1, type=click.Choice(CHOICES), metavar="[SUITE[.PART]]...")
@click.option("--full", is_flag=True, help="Use every table and seed, and the large inputs.")
def main(data: Path, suites: tuple[str, ...], full: bool) -> None:
    """Run the suites or parts named, or all of them, on the tables in the folder DATA.

    If BASELINE_PYTHON names the Python of another installation, `training` times that one too.
    """
    missed = []
    for name in (part for suite in suites or SUITES for part in PARTS.get(suite, [suite])):
        click.echo(f"\n# {name}")
        module, _, function = name.partition(".")
        for result in getattr(importlib.import_module(f"benchmarks.{module}"), function or "run")(data, full):
            click.echo(_line(result))
            missed += [result] * result.missed
    click.echo("\n# missed aims, worst first" if missed else "\n# no aim was missed")
    for result in sorted(missed, key=_shortfall, reverse=True):
        click.echo(_line(result))


if __name__ == "__main__":
    main()
