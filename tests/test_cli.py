import json
import os
import random
import shlex
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest

from dapgc import api
from dapgc.cli import dapgc
from dapgc.emit.emit_options import INT_TYPES
from dapgc.model import Model, Point
from dapgc.model.features import Equals
from dapgc.model.graph import Graph, Leaf, Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Schema, Slot
from tests.commands import PENGUINS, QUICK, records, refusal, run, start, write_table

ROWS = records(PENGUINS.read_text())
MODEL_COMMANDS = [
    ("emit", "model", "--force"),
    ("verify", "model"),
    ("predict", "model", "penguins.csv", "--proba"),
    ("eval", "model", "penguins.csv"),
    ("show", "model"),
    ("explain", "model", "penguins.csv"),
    ("report", "model"),
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "model"
    run("train", PENGUINS, "-o", path)
    return path


@pytest.fixture(autouse=True)
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(trained, "model")
    shutil.copy(PENGUINS, "penguins.csv")


def predictions(*arguments, **options):
    return [row["prediction"] for row in records(run("predict", *arguments, **options).stdout_bytes.decode())]


def switch(labels):
    """A model that answers the second label where x is 1, and at point 0 always the first."""
    low, high = Leaf(0, (3.0, 1.0)), Leaf(1, (1.0, 3.0))
    graph = Graph(0, (Node((Step(Op.ADD, 0),), 1, low, high),))
    schema = Schema((Slot("x", Kind.NUMBER, exponent=0),), "class", labels)
    api.save(Model(schema, (Equals(0, 1),), (Point(Graph(low)), Point(graph)), chosen=1), "switch")
    return "switch", write_table("switch.csv", [{"x": 0, "class": labels[0]}, {"x": 1, "class": labels[1]}])


@pytest.mark.parametrize("command", [[], *([name] for name in dapgc.commands)])
def test_each_help_has_an_example_that_parses(command):
    lines = run(*command, "--help").stdout.split("Example:\n")[1].split("\n\n")[0].splitlines()
    assert lines
    for line in lines:
        program, name, *arguments = shlex.split(line)
        assert program == "dapgc" and command in ([], [name])
        dapgc.commands[name].make_context(name, arguments)


def test_version():
    import dapgc

    assert run("--version").stdout == f"dapgc {dapgc.__version__}\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ("frobnicate",),
        ("emit", "--lang", "cobol"),
        ("verify", "--cflags", "'-Os"),
        ("predict", "model"),
        ("show", "--json", "--format", "dot"),
        ("explain", "model"),
        ("explain", "model", "--set", "island"),
    ],
)
def test_bad_usage_exits_with_2(arguments):
    run(*arguments, status=2)


def test_the_suggested_commands_run_as_printed():
    command = ["dapgc", "train", "penguins.csv", "-o", "-it's a $model", *QUICK]
    for expected in "emit", "verify":
        command = shlex.split(run(*command[1:]).stderr.split("Next: ")[1])
        assert command[1] == expected
    run(*command[1:])


def test_eval_agrees_with_counting_the_predictions():
    right = [label == row["species"] for label, row in zip(predictions("model", PENGUINS), ROWS, strict=True)]
    accuracy = json.loads(run("eval", "model", PENGUINS, "--json").stdout)["accuracy"]
    assert accuracy == pytest.approx(sum(right) / len(right))
    assert accuracy > 0.9


def test_eval_counts_new_labels_as_errors_and_leaves_out_empty_ones():
    model, _ = switch(("no", "yes"))
    Path("new.csv").write_text("x,class\n0,no\n1,yes\n1,maybe\n0,\n")
    result = run("eval", model, "new.csv", "--json")
    assert json.loads(result.stdout)["accuracy"] == pytest.approx(2 / 3)
    assert "no label: 1" in result.stderr


def test_predict_matches_columns_by_name():
    rows = [
        {"note": "x"} | {key.upper(): row[key] for key in reversed(row) if key != "species"} for row in ROWS
    ]
    assert predictions("model", write_table("other.csv", rows)) == predictions("model", PENGUINS)


def test_an_absent_column_is_named_and_the_earlier_output_survives():
    model = api.load("model")
    needed = model.schema.slots[model.used_slots[0]].name
    write_table("short.csv", [{key: row[key] for key in row if key != needed} for row in ROWS])
    Path("out.csv").write_text("prediction\nearlier")
    before = sorted(os.listdir())
    assert needed in refusal("predict", "model", "short.csv")
    assert needed in refusal("predict", "model", "short.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "prediction\nearlier"
    assert sorted(os.listdir()) == before


def test_predict_gives_the_same_from_stdin_into_a_file_and_when_compiled():
    expected = predictions("model", PENGUINS)
    run("predict", "model", "-", "-o", "out.csv", stdin=PENGUINS.read_bytes())
    assert [row["prediction"] for row in records(Path("out.csv").read_text())] == expected
    assert predictions("model", write_table("long.csv", ROWS * 150)) == expected * 150


def test_probabilities_sum_to_one_and_favour_the_prediction():
    for row in records(run("predict", "model", PENGUINS, "--proba").stdout):
        label = row.pop("prediction")
        shares = {name.removeprefix("probability_"): float(share) for name, share in row.items()}
        assert sum(shares.values()) == pytest.approx(1)
        assert max(shares, key=shares.get) == label


@pytest.mark.parametrize(
    "label",
    ["-1", "+1", "-1.5e-3", "01", "NA", "-", "++", "+ve", "<=50K", '3" pipe', "a,b", "a;=b", "a\nb", "é"],
)
def test_labels_are_written_as_spelled(label):
    assert predictions(*switch(("other", label))) == ["other", label]


@pytest.mark.parametrize("label", ["=1+1", "=A1", "-2+3", "+cmd|' /C calc'!A0", "@SUM(A1)", "\t=1+1"])
def test_a_formula_stays_text_unless_asked(label):
    arguments = switch(("other", label))
    assert predictions(*arguments) == ["other", f"'{label}"]
    assert predictions(*arguments, "--exact-labels") == ["other", label]
    assert "--exact-labels" in run("predict", *arguments).stderr


def test_point_picks_another_graph():
    model, data = switch(("no", "yes"))
    assert predictions(model, data, "--point", 0) == ["no", "no"]
    assert json.loads(run("show", model, "--json", "--point", 0).stdout)["nodes"] == 0
    assert json.loads(run("eval", model, data, "--json", "--point", 0).stdout)["accuracy"] == 0.5
    run("emit", model, "--point", 0)
    run("verify", model, "--files", ".", "--point", 0)
    run("verify", model, "--files", ".", status=1)


@pytest.mark.parametrize("command", MODEL_COMMANDS, ids=lambda command: command[0])
def test_a_missing_model_or_point_is_refused(command):
    assert "points 0 to" in refusal(*command, "--point", 999)
    os.remove("model")
    assert "cannot read the model" in refusal(*command)


@pytest.mark.parametrize("view", api.VIEWS)
def test_each_view_names_the_classes(view):
    assert "Gentoo" in run("show", "--format", view).stdout


def test_show_json_has_the_promised_keys():
    summary = json.loads(run("show", "--json").stdout)
    assert summary.keys() >= {"nodes", "instructions", "bytes", "inputs", "labels"}


def test_explain_takes_a_row_of_a_file_or_values():
    def explained(*arguments):
        return run("explain", "model", *arguments, "--json").stdout

    values = [f"--set={key.upper()}={value}" for key, value in ROWS[199].items() if key != "species"]
    assert explained(PENGUINS, "--row", 200) == explained(*values) == explained(PENGUINS, *values)
    assert explained(PENGUINS, "--row", 200) != explained(PENGUINS)
    assert "has 344" in refusal("explain", "model", PENGUINS, "--row", 345)
    assert "did you mean 'island'" in refusal("explain", "model", "--set", "iland=Dream")
    assert "also needs" in refusal("explain", "model", "--set", "year=2007")


def test_emit_spares_the_users_own_file_unless_forced():
    Path("model.py").write_text("mine = True\n")
    assert "model.py" in refusal("emit", "--lang", "python")
    assert Path("model.py").read_text() == "mine = True\n"
    assert run("emit", "--lang", "python", "--force").stdout == "model.py\n"
    run("emit", "--lang", "python")


def test_emit_passes_on_its_options():
    arguments = "--name", "bird", "--optimize", "size", "--self-test", "-o", "new/folder"
    model, _ = switch(("no", "yes"))
    assert sorted(run("emit", model, *arguments, "--int-type", "int16").stdout.split()) == [
        "new/folder/bird.c",
        "new/folder/bird.h",
    ]
    header = Path("new/folder/bird.h").read_text()
    assert "bird_self_test" in header and "int16_t bird_int" in header


def test_int_type_offers_what_the_back_end_has():
    option = next(each for each in dapgc.commands["emit"].params if each.name == "int_type")
    assert set(option.type.choices) == set(INT_TYPES)


def test_plain_verify_checks_the_files_in_this_folder():
    run("emit", "--lang", "python")
    with open("model.py", "a") as module:
        module.write("LABELS = LABELS[::-1]\n")
    assert "model.py was edited" in run("verify", status=1).stdout


def test_verify_reports_as_json():
    assert json.loads(run("verify", "--data", PENGUINS, "--json").stdout)["ok"] is True


def test_a_default_report_name_spares_the_users_own_page():
    Path("model.html").write_text("mine")
    assert "not a dapgc report" in refusal("report")
    assert Path("model.html").read_text() == "mine"
    run("report", "--data", PENGUINS, "-o", "model.html", "--force")
    assert run("report").stdout == "model.html\n"


@pytest.mark.parametrize(
    "command",
    [
        ("train", "penguins.csv", "-o", "link"),
        ("train", PENGUINS, "--validation", "penguins.csv", "-o", "./penguins.csv"),
        ("train", "penguins.csv", "--checkpoint", "penguins.csv", "--no-resume"),
        ("predict", "model", "penguins.csv", "-o", "link"),
        ("predict", "model", "penguins.csv", "-o", "model"),
        ("report", "model", "--data", "penguins.csv", "-o", "penguins.csv"),
        ("emit", "model.py", "--lang", "python", "--force"),
    ],
)
def test_an_output_never_replaces_an_input(command):
    os.symlink("penguins.csv", "link")
    shutil.copy("model", "model.py")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "also an input" in refusal(*command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_output_never_replaces_redirected_stdin():
    with open("penguins.csv") as stdin, start("train", "-", "-o", "penguins.csv", stdin=stdin) as process:
        assert "also an input" in process.stderr.read()


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with start("show", stdout=writer) as process:
        os.close(writer)
        assert process.stderr.read() == ""
    assert process.returncode == 141


def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full, start("show", stdout=full) as process:
        assert process.stderr.read() == "dapgc: error: No space left on device\n"
    assert process.returncode == 1


def test_text_that_the_terminal_cannot_encode_is_escaped():
    model, _ = switch(("no", "日本"))
    with start(
        "show", model, env=os.environ | {"PYTHONIOENCODING": "latin-1"}, stderr=subprocess.STDOUT
    ) as process:
        assert "\\u65e5" in process.stdout.read()


def damage(content, rng):
    """Cut or garble the bytes, or put an odd value somewhere in the JSON."""
    if rng.random() < 0.15:
        at = rng.randrange(len(content))
        return content[:at] + rng.randbytes(rng.randrange(3)) + rng.choice([b"", content[at + 1 :]])
    places = []

    def collect(value):
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            places.append((value, key))
            collect(value[key])

    document = json.loads(content)
    collect(document)
    parent, key = rng.choice(places)
    if rng.random() < 0.2:
        del parent[key]
    elif isinstance(parent[key], str):
        parent[key] = rng.choice(["", " ", "*/ \\", "\0", "$\\frac{$", "MUL", "category", "ignored", "^x.*$"])
    else:
        parent[key] = rng.choice([0, 0, 1, 1, 2, 3, -1, 255, 2**31, 2**70, 1e308, 5e-324, None, [], {}])
    return msgspec.json.encode(document)


@pytest.mark.parametrize("seed", range(2))
def test_a_damaged_model_gives_a_result_or_one_line(seed):
    rng = random.Random(seed)
    content = Path("model").read_bytes()
    quick = [command for command in MODEL_COMMANDS if command[0] not in ("verify", "report")]
    quick += [("show", "--format", view) for view in api.VIEWS]
    slow = [("verify",), ("report",)]
    statuses = set()
    for _ in range(25):
        Path("model").write_bytes(damage(content, rng))
        for command in rng.sample(quick, 4) + slow:
            result = run(*command, status=None)
            statuses.add(result.exit_code)
            if result.exit_code:
                assert result.stderr.startswith("dapgc: error: ") and result.stderr.count("\n") == 1
            elif command in slow:
                slow.remove(command)
    assert statuses == {0, 1}
