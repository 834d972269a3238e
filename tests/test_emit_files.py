import sys
from pathlib import Path

import pytest

from dapgc import api
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.python.plain_module import render_python
from dapgc.emit.rendering import render
from dapgc.emit.stamp import Stamp, read_stamp, write_files
from dapgc.emit.targets import TARGETS, Target
from dapgc.errors import DapgcError
from tests.emitted import run
from tests.random_models import random_model

MODEL = random_model(0, nodes=3)
OPTIONS = EmitOptions("m", "size")


@pytest.mark.parametrize(
    ("lang", "names"), [("c", ["m.h", "m.c"]), ("python", ["m.py"]), ("numpy", ["m_numpy.py"])]
)
def test_every_file_is_stamped_and_shows_edits(lang, names):
    files = render(MODEL, lang, OPTIONS)
    assert list(files) == names
    for text in files.values():
        stamp = Stamp(lang, OPTIONS, MODEL.hash, MODEL.interface_hash, edited=False)
        assert read_stamp(text) == read_stamp("\ufeff" + text.replace("\n", "\r\n")) == stamp
        for edited in (text + "\n", "\n" + text, text.replace("optimize=size", "optimize=speed")):
            assert read_stamp(edited).edited
    assert read_stamp("int main(void) {}") is None


def test_generated_files_are_replaced(tmp_path):
    write_files(render(random_model(1), "c", OPTIONS), tmp_path / "new")
    files = render(MODEL, "c", OPTIONS)
    assert {path.name: path.read_text() for path in write_files(files, tmp_path / "new")} == files


@pytest.mark.parametrize("history", ["not generated", "edited"])
def test_own_work_is_replaced_only_by_force(history, tmp_path):
    files = render(MODEL, "c", OPTIONS)
    mine = (files["m.c"].encode() if history == "edited" else b"") + b"/* caf\xe9 */\n"
    (tmp_path / "m.c").write_bytes(mine)
    with pytest.raises(DapgcError, match=f"m.c was {history}"):
        write_files(files, tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [mine]
    write_files(files, tmp_path, force=True)
    assert (tmp_path / "m.c").read_text() == files["m.c"]


def test_a_folder_that_is_a_file_is_an_error(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(DapgcError, match="cannot write"):
        write_files(render(MODEL, "c", OPTIONS), tmp_path / "taken")


def render_pyw(plan, options, traced, answers):
    return {f"{name}w": text for name, text in render_python(plan, options, traced, answers).items()}


def test_a_new_language_needs_only_its_row_in_the_table(monkeypatch, tmp_path):
    target = Target(f"{__name__}:render_pyw", "", (".pyw",), {"": "#: {} :#"}, TARGETS["python"].runner)
    monkeypatch.setitem(TARGETS, "pyw", target)
    (path,) = api.emit(MODEL, "pyw", tmp_path)
    assert path.read_text().startswith("#: dapgc: lang=pyw ")
    verdict = api.verify(MODEL, files=tmp_path)
    assert [(check.name, check.ok, check.rows > 0) for check in verdict.checks] == [
        (f"pyw ({path})", True, True)
    ]


def test_the_command_starts_with_the_table_of_targets_and_no_printer():
    code = "import sys, dapgc.cli; print(*sorted(name for name in sys.modules if 'emit' in name))"
    assert run(sys.executable, "-c", code).split() == ["dapgc.emit", "dapgc.emit.targets"]


@pytest.mark.parametrize("lang", ["rust", "javascript", "arduino"])
def test_only_the_table_of_targets_names_a_language(lang):
    sources = Path(api.__file__).parent.parent.rglob("*.py")
    assert [path.name for path in sources if f'"{lang}"' in path.read_text()] == ["targets.py"]
