"""Checking the Rust, in a build that panics on any overflow."""

from pathlib import Path

from dapgc.chips.tools import Command, build
from dapgc.verify.runners.harnessed import Harnessed


class RustProgram(Harnessed):
    harness, takes_integers = "harness.rs.j2", True

    def build(self, source: Path) -> Command:
        flags = ["--edition=2021", "--crate-name=harness", "--cap-lints=allow", "-Coverflow-checks"]
        build(["rustc", *flags, "-Copt-level=0", "-Cpanic=abort", source, "-o", source.with_suffix(".exe")])
        return [source.with_suffix(".exe")]
