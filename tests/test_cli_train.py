import json
import os
import pty
import re
import resource
import signal
import time
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from dapgc import api
from dapgc.cli.train import train
from dapgc.table import ReadOptions
from tests.commands import PENGUINS, QUICK, ctrl_c_halfway, records, refusal, run, start, write_table

ROWS = records(PENGUINS.read_text())
EARLIER = '{"format": "dapgc-model", "version": 1}'
ENDLESS = ("--method", "paper", "--iterations", "2000", "--steps", "2000")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noisy_table(count=400, rare=0.5, flipped=0.2):
    rng = np.random.default_rng(0)
    values = rng.random((count, 3)).round(3)
    positive = (values[:, 0] < rare) ^ (rng.random(count) < flipped)
    rows = [
        {"a": a, "b": b, "c": c, "class": "yes" if label else "no"}
        for (a, b, c), label in zip(values.tolist(), positive, strict=True)
    ]
    return write_table("noisy.csv", rows)


def predicted(data):
    return [row["prediction"] for row in records(run("predict", "model", data).stdout)]


def signal_at_score(process, number, least=0):
    scores = (re.search(r"best score ([\d.]+)", line) for line in process.stderr)
    assert any(score and float(score[1]) >= least for score in scores)
    process.send_signal(number)
    return process.communicate(timeout=60)


def test_every_setting_is_an_option():
    options = {parameter.name for parameter in train.params}
    # --window sets stream.
    assert {field.name for field in (*fields(api.TrainOptions), *fields(ReadOptions))} <= options | {"stream"}


def test_train_tells_what_it_read_and_what_it_found():
    result = run("train", PENGUINS, *QUICK)
    assert all(re.search(rf"^  {name} +\w", result.stderr, re.M) for name in ROWS[0] if name != "species")
    assert "344 rows" in result.stderr
    assert "bytes" in result.stdout and re.search(r"0\.\d{3}  <- chosen", result.stdout)
    assert result.stderr.endswith("Next: dapgc emit model --lang c\n")
    assert "\x1b" not in result.output and "\r" not in result.output
    assert os.listdir() == ["model"]


def test_a_wide_table_is_described_briefly_and_names_cannot_drive_the_terminal():
    values = np.random.default_rng(0).integers(0, 50, (60, 300))
    rows = [{f"\x1b[2Jp{i}": v for i, v in enumerate(row)} | {"class": row[0] % 2} for row in values]
    result = run("train", write_table("wide.csv", rows), *QUICK)
    assert len(result.stderr.splitlines()) < 35
    assert "\x1b" not in result.stderr and "\\x1b[2Jp0" in result.stderr


def test_quiet_stdin_and_threads_change_nothing_in_the_result():
    loud = run("train", PENGUINS, "-o", "first", "--threads", 2, *QUICK)
    quiet = run("train", "-", "-o", "second", "--threads", 1, "-q", *QUICK, stdin=PENGUINS.read_bytes())
    assert (quiet.stdout, quiet.stderr) == (loud.stdout, "")
    assert Path("first").read_bytes() == Path("second").read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        ("--steps", 50_000),
        ("--iterations", 25),
        ("--pair-share", 0.5, "--method", "default"),
        ("--time", "nan"),
        ("--time", 0),
        ("--max-bytes", -1),
        ("--class-weight", "Adelie"),
        ("--class-weight", "Adelie=much"),
        ("--class-weight", "Adelie=-1"),
        ("--cv", 1),
        ("-o", "-"),
        ("--checkpoint", "./model"),
    ],
)
def test_bad_usage_trains_nothing(arguments):
    run("train", PENGUINS, *arguments, status=2)
    assert os.listdir() == []


@pytest.mark.parametrize("output", ["absent/model", ".", "new/", "", f"{PENGUINS}/model", "x" * 300])
def test_an_unwritable_output_is_found_before_the_data_is_read(output):
    assert "cannot write" in refusal("train", "absent.csv", "-o", output)


def test_impossible_requests_are_refused_before_training():
    assert "Adelei" in refusal("train", PENGUINS, "--class-weight", "Adelei=2")
    assert "3 groups" in refusal("train", PENGUINS, "--group", "year", "--cv", 5)
    assert os.listdir() == []


@pytest.mark.parametrize("option", [("--class-weight", "yes=50"), ("--weight", "w")])
def test_weights_move_the_answers(option):
    rows = records(Path(noisy_table()).read_text())
    weighted = write_table("weighted.csv", [row | {"w": 50 if row["class"] == "yes" else 1} for row in rows])
    run("train", "noisy.csv" if option[0] == "--class-weight" else weighted, *option)
    assert predicted("noisy.csv").count("yes") > 0.8 * len(rows)


def test_a_validation_file_supplies_the_estimate():
    write_table("fit.csv", ROWS[::2])
    write_table("judge.csv", [row | {"species": "Adelie"} for row in ROWS[1:41:2]])
    run("train", "fit.csv", "--validation", "judge.csv")
    model = api.load("model")
    assert {model.schema.labels[true] for true, _, _ in model.point.confusion} == {"Adelie"}


def test_like_keeps_the_interface_in_place():
    run("train", PENGUINS, *QUICK)
    before = api.load("model")
    rows = [dict(reversed(row.items())) for row in ROWS if row["island"] != "Biscoe"]
    run("train", write_table("new.csv", rows), "--like", "model", *QUICK)
    after = api.load("model")
    assert after.interface_hash == before.interface_hash and after.hash != before.hash


def test_cross_validation_is_reported_and_leaves_the_model_alone():
    run("train", PENGUINS, "-o", "plain", *QUICK)
    assert re.search(r"3 folds: accuracy \d+.*deviation \d", run("train", PENGUINS, "--cv", 3, *QUICK).stdout)
    assert Path("model").read_bytes() == Path("plain").read_bytes()


def test_rare_classes_give_no_constant_model_and_no_crash():
    rows = records(Path(noisy_table(2000, rare=0.01, flipped=0)).read_text())
    run("train", write_table("rare.csv", [*rows, rows[0] | {"class": "lonely"}]))
    assert "yes" in predicted("rare.csv")


def test_the_saved_model_is_the_one_that_was_reported():
    reported = run("train", noisy_table(), "--max-bytes", 64).stdout
    assert run("show", "--format", "front").stdout == reported
    assert json.loads(run("show", "--json").stdout)["bytes"] <= 64


def test_time_ends_a_search_that_would_go_on():
    run("train", noisy_table(), *ENDLESS, "--time", 0.3, "--restarts", 2)
    assert set(predicted("noisy.csv")) == {"no", "yes"}


@pytest.mark.parametrize("number, restarts", [(signal.SIGINT, 1), (signal.SIGTERM, 3)])
def test_a_signal_saves_the_best_model_so_far(number, restarts):
    with start("train", noisy_table(), *ENDLESS, "--restarts", restarts) as process:
        _, messages = signal_at_score(process, number, 0.65)
    assert process.returncode == 128 + number
    assert "Stopped early" in messages and "Traceback" not in messages
    assert json.loads(run("eval", "model", "noisy.csv", "--json").stdout)["accuracy"] > 0.6

    assert "other data or options" in refusal("train", "noisy.csv", *QUICK)
    run("train", "noisy.csv", *QUICK, "--no-resume")
    assert sorted(os.listdir()) == ["model", "noisy.csv"]


@pytest.mark.parametrize("method", [(), (*QUICK, "--iterations", 6)])
def test_stopping_and_resuming_gives_the_uninterrupted_model(method):
    arguments = "train", noisy_table(), *method
    with ctrl_c_halfway():
        assert "The same command resumes" in run(*arguments, status=130).stderr
    assert "Resuming" in run(*arguments).stderr
    run(*arguments, "-o", "whole")
    assert Path("model").read_bytes() == Path("whole").read_bytes()
    assert sorted(os.listdir()) == ["model", "noisy.csv", "whole"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_before_there_is_a_model_keeps_the_earlier_file(number):
    Path("model").write_text(EARLIER)
    os.mkfifo("pipe.csv")
    default_sigint = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("train", "pipe.csv", **default_sigint) as process, open("pipe.csv", "w"):
        # Long enough for the command to be waiting inside a read.
        time.sleep(0.3)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode in (128 + number, -number)
    assert Path("model").read_text() == EARLIER


def test_a_write_that_fails_halfway_keeps_the_earlier_file():
    Path("model").write_text(EARLIER)
    run("train", PENGUINS, "-o", os.devnull, *QUICK)
    small_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))}
    with start("train", PENGUINS, *QUICK, **small_files) as process:
        assert "cannot write model" in process.stderr.read()
    assert process.returncode == 1
    assert Path("model").read_text() == EARLIER and os.listdir() == ["model"]


def test_a_closed_pipe_does_not_lose_the_model():
    reader, writer = os.pipe()
    os.close(reader)
    with start("train", PENGUINS, *QUICK, stdout=writer, stderr=writer):
        os.close(writer)
    assert api.load("model").graph.nodes


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_live_line(no_color):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "NO_COLOR": no_color, "COLUMNS": "100"}
    shown = b""
    with start("train", PENGUINS, *QUICK, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        process.communicate()
    os.close(ours)
    assert process.returncode == 0
    assert re.search(rb"\x1b\[2K.*best score \d", shown)
    assert bool(re.search(rb"\x1b\[(\d+;)*3\d[;m]", shown)) == (not no_color)


@pytest.mark.parametrize(
    "command",
    [
        ("train", PENGUINS, *QUICK, "-o"),
        ("train", PENGUINS, *QUICK, "--no-resume", "--checkpoint"),
        ("predict", "model", PENGUINS, "-o"),
        ("report", "model", "-o"),
    ],
)
def test_an_output_replaces_only_its_own_kind_unless_forced(command):
    run("train", PENGUINS, *QUICK)
    Path("test.csv").write_text("prediction,truth\n1,2\n")
    assert "test.csv is not a" in refusal(*command, "test.csv")
    assert Path("test.csv").read_text() == "prediction,truth\n1,2\n"
    run(*command, "test.csv", "--force")
    run(*command, "test.csv")


@pytest.mark.parametrize("more", [(), ("--restarts", 2), ("--method", "paper")])
def test_a_time_limit_that_leaves_no_rule_is_an_error(more):
    assert "time limit" in refusal("train", PENGUINS, "--time", 1e-9, *more)
    assert os.listdir() == []


def test_a_time_limit_that_cuts_the_search_short_is_told():
    assert "time limit" in run("train", noisy_table(), *ENDLESS, "--time", 0.3).stdout


def test_like_says_what_it_adds_to_the_interface():
    run("train", write_table("old.csv", [row for row in ROWS if row["island"] != "Dream"]), *QUICK)
    classes, categories = run("train", PENGUINS, "--like", "model", "-q", *QUICK).stderr.splitlines()
    assert "new classes" in classes and "'Chinstrap'" in classes
    assert "'island' has new categories" in categories and "'Dream'" in categories


def flags_table(last):
    rng = np.random.default_rng(0)
    flags, rooms = rng.integers(3, size=(600, 30)), np.array(["hall", "kitchen", "attic"])
    columns = {f"s{n}": flags[:, n] for n in range(15)} | {"room": rooms[flags[:, :2].max(axis=1)]}
    columns |= {f"s{n}": flags[:, n] for n in range(15, 30)} | {"last": last(rng)}
    return write_table(
        "t.csv", [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    )


def test_the_likeliest_target_is_listed_first():
    assert "candidates are 'room'" in refusal("train", flags_table(lambda rng: rng.random(600)))


def test_a_guessed_target_that_nothing_predicts_is_questioned():
    table = flags_table(lambda rng: (rng.random(600) < 0.013).astype(int))
    assert re.search("nothing predicts.*'last'.*--target.*are 'room'", refusal("train", table))
    assert os.listdir() == ["t.csv"]
    run("train", table, "--target", "last")
