"""An installed dapgc has its templates and runtime, with no checkout in reach."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(source):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", source.parent, source)
    return next(source.parent.glob("*.whl"))


def as_git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run("git", *identity, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_install_trains_emits_and_verifies(tmp_path, package):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("dapgc", "templates", "runtime"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    run(*PIP, "install", *OFFLINE, "--target", site, package(source))
    shutil.rmtree(source)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"bin", "dapgc"}

    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    where = "import dapgc.runtime as r, dapgc.templates as t; print(r.__file__); print(t.__file__)"
    assert all(
        line.startswith(str(site)) for line in run(sys.executable, "-c", where, **options).splitlines()
    )
    dapgc = [sys.executable, site / "bin" / "dapgc"]
    table = ROOT / "examples" / "penguins.csv"
    run(*dapgc, "train", table, "-o", "model", "--method", "paper", "--iterations", "2", **options)
    run(*dapgc, "emit", "--lang", "c", "--optimize", "size", **options)
    assert "model_predict_int" in (tmp_path / "model.h").read_text()
    assert "0 differences" in run(*dapgc, "verify", **options)
