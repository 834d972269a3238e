"""`verify` with the compilers and flags that users bring."""

import subprocess
import threading

import pytest

from dapgc.chips.tools import RUNTIME, run_tool, split_words
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.errors import DapgcError
from dapgc.verify import verify
from dapgc.verify.runners.host import find_compiler
from tests.emitted import run
from tests.verify_models import rare_model

MODEL = rare_model()


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("clang", "-fsanitize=undefined"),
        ("clang -fsanitize=address,undefined", "-O1"),
        ("clang", "-fvisibility=hidden"),
        ("gcc", "-fvisibility=hidden"),
    ],
)
def test_sanitizers_and_hidden_symbols_pass(monkeypatch, compiler, flags):
    monkeypatch.setenv("CC", compiler)
    verdict = verify(MODEL, langs=["c"], cflags=[flags])
    assert verdict.ok, verdict


def test_a_failure_to_load_is_reported_as_one_and_blames_no_node(tmp_path):
    write_files(render(MODEL, "c", EmitOptions()), tmp_path)
    (tmp_path / "needs.h").write_text("extern int absent;\n__attribute__((used)) static int *at = &absent;\n")
    (check,) = verify(MODEL, files=tmp_path, cflags=["-include", str(tmp_path / "needs.h")]).checks
    (problem,) = check.problems
    assert "could not be loaded" in problem
    assert "absent" in problem
    assert check.failure is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"C:\msys64\bin\gcc.exe -O2", [r"C:\msys64\bin\gcc.exe", "-O2"]),
        (r'"C:\Program Files\clang.exe" -I\\host\share', [r"C:\Program Files\clang.exe", r"-I\\host\share"]),
        (r"""-DNAME=\"a\" my\ cc 'x\y z'""", ['-DNAME="a"', "my cc", r"x\y z"]),
    ],
)
def test_words_keep_the_backslashes_of_paths(text, words):
    assert split_words(text) == words


def test_a_tool_that_is_killed_at_its_deadline_is_reported_as_late(monkeypatch):
    """The timer's thread is held up after its kill, as on a busy machine."""
    kill, returned = subprocess.Popen.kill, threading.Event()

    def kill_and_linger(process):
        kill(process)
        if isinstance(threading.current_thread(), threading.Timer):
            returned.wait(10)

    monkeypatch.setattr(subprocess.Popen, "kill", kill_and_linger)
    with pytest.raises(DapgcError, match="did not finish"):
        run_tool(["sleep", "60"], seconds=0.01)
    returned.set()


def test_an_open_quote_is_refused():
    with pytest.raises(DapgcError, match="quotation"):
        split_words('-D"a')


@pytest.mark.parametrize("name", [r"C:\msys64\bin\gcc.exe", r"C:\Program Files\gcc.exe"])
def test_cc_may_be_a_windows_path(monkeypatch, tmp_path, name):
    (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CC", name)
    assert find_compiler() == [name]


def test_a_windows_target_builds_with_its_checks_exported(monkeypatch, tmp_path):
    """Only the linker is lacking here, so the build stops at the harness's object."""
    (tmp_path / "string.h").write_text("void *memcpy();\nchar *strncpy();\n")
    monkeypatch.setenv("CC", f"clang --target=x86_64-pc-windows-msvc -ffreestanding -I{tmp_path}")
    start = subprocess.Popen

    def without_linking(command, **options):
        if "-shared" in command:
            harness = command.index(RUNTIME / "host_harness.c")
            command = [*command[: harness + 1], "-c", "-o", tmp_path / "harness.obj"]
        return start(command, **options)

    monkeypatch.setattr(subprocess, "Popen", without_linking)
    assert "could not be loaded" in verify(MODEL, langs=["c"]).checks[0].problems[0]
    exports = run("strings", tmp_path / "harness.obj")
    assert all(f"/EXPORT:check_{name}" in exports for name in ("predict", "predict_batch", "label"))
