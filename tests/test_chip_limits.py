"""Training for a chip's limits, and the emit and verify that follow them."""

import json
import re
import threading
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from dapgc import DapgcError, DAPGClassifier, api
from dapgc.api import TrainOptions
from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.emit.stamp import read_stamp
from dapgc.model import Build, Deployment
from dapgc.model.interpreter import trace
from tests.commands import PENGUINS, QUICK, QUICK_OPTIONS, refusal, run
from tests.random_models import random_model

M0 = TrainOptions(chip="cortex-m0", int_type="int16", threads=1)


def random_table(seed, rows=150):
    """Whole numbers, with classes in the cells of random centres."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-40, 200, (rows, rng.integers(2, 7))) * rng.integers(1, 9)
    centres = X[: rng.integers(3, 7)]
    return api.read(X.astype(float), np.square(X[:, None] - centres).sum(axis=2).argmin(axis=1))


def compiled(model, folder, chip, **options):
    api.emit(model, "c", folder, **options)
    return Firmware(CHIPS[chip], [folder / "model.c"], folder)


def emitted_options(path):
    return read_stamp(path.read_text()).options


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5])
def test_random_limits_hold_for_what_a_bare_emit_writes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    chip, scale = [("cortex-m0", 1), ("avr", 3)][seed % 2]
    max_flash = int(rng.integers(150, 500)) * scale if seed != 4 else None
    max_latency = int(rng.integers(50, 150)) * scale if seed != 5 else None
    options = replace(M0, chip=chip, max_flash=max_flash, max_latency=max_latency, seed=seed)
    model = api.train(random_table(seed), options)
    assert model.graph.vertices
    rows = rng.integers(-(2**15), 2**15, (600, len(model.schema.slots)))
    rows = (rows >> rng.choice([0, 4, 6, 8], rows.shape)).astype(np.int16)
    rows[rng.random(rows.shape) < 0.05] = -(2**15)
    for point in {model.chosen, len(model.front) - 1}:
        firmware = compiled(model.at_point(point), tmp_path, chip)
        build = model.front[point].build
        assert firmware.footprint("model_predict_int")[0] == build.flash <= (max_flash or build.flash)
        assert (
            firmware.run("model_predict_int", rows).costs.max()
            <= build.latency
            <= (max_latency or build.latency)
        )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("chip") / "model"
    limits = "--chip", "cortex-m0", "--max-flash", 300, "--max-latency", 100, "--int-type", "int16"
    return path, run("train", PENGUINS, "-o", path, *limits).stdout


def test_the_front_shows_what_verify_measures(trained):
    path, printed = trained
    assert re.search("mean path +longest path +form +flash +latency", printed)
    facts = json.loads(run("show", path, "--json").stdout)
    assert facts["accuracy"] > 0.9 and (facts["chip"], facts["max_flash"]) == ("cortex-m0", 300)
    verdict = json.loads(run("verify", path, "--json").stdout)
    ((usage, _),) = (check["usage"] for check in verdict["checks"] if facts["form"] in check["name"])
    assert (usage["flash"], usage["bound"]) == (facts["flash"], facts["latency"])
    assert 0.8 * usage["bound"] <= usage["worst"] <= usage["bound"]
    assert "bytes of flash on cortex-m0" in api.report(api.load(path))


def test_verify_fails_where_the_users_flags_break_a_limit(trained):
    model = api.load(trained[0])
    tight = structs.replace(
        model.deployment, max_flash=model.point.build.flash, max_latency=model.point.build.latency
    )
    verdict = api.verify(structs.replace(model, deployment=tight), cflags=["-O0"])
    flash, latency = (line for check in verdict.checks for line in check.broken_limits)
    assert not verdict.ok and not verdict.differences
    assert "bytes of flash, over the limit" in flash and "instructions, over the limit" in latency


def test_a_bare_emit_follows_the_model_with_no_compiler_and_options_override(trained, tmp_path, monkeypatch):
    path, source = trained[0], tmp_path / "model.c"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "bytes of flash" in run("emit", path, "-o", tmp_path).stderr
    assert (emitted_options(source).chip, emitted_options(source).int_type) == ("cortex-m0", "int16")
    given = "--chip", "host", "--int-type", "int32", "--optimize", "size"
    assert "bytes of flash" not in run("emit", path, "-o", tmp_path, *given).stderr
    options = emitted_options(source)
    assert (options.chip, options.int_type, options.optimize) == (None, "int32", "size")
    run("emit", path, "-o", tmp_path, "--lang", "python")
    assert emitted_options(tmp_path / "model.py").chip is None
    assert "apt install" in refusal("emit", path, "-o", tmp_path, "--max-flash", 900)
    assert "apt install" in refusal("train", PENGUINS, "-o", tmp_path / "other", "--chip", "avr")


def test_files_for_a_chip_can_be_checked_on_the_host(tmp_path):
    model = random_model(1, nodes=4, inputs=3)
    api.emit(model, "c", tmp_path, chip="avr", optimize="size")
    verdict = api.verify(model, nearby=tmp_path)
    assert verdict.ok, verdict
    assert any("avr" in note for note in verdict.notes)
    assert api.verify(model, files=tmp_path).chip == "avr"


def test_a_limit_on_bytes_emits_the_table_unless_told_otherwise(tmp_path):
    run("train", PENGUINS, "-o", tmp_path / "model", *QUICK, "--max-bytes", 200)
    for given, form in ((), "size"), (("--optimize", "speed"), "speed"):
        run("emit", tmp_path / "model", "-o", tmp_path, *given)
        assert emitted_options(tmp_path / "model.c").optimize == form


def test_emit_fills_the_flash_with_code_and_verify_runs_that_form(tmp_path):
    model = random_model(3, nodes=60, inputs=12)
    least, most = (
        compiled(model, tmp_path, "cortex-m0", optimize=form).footprint("model_predict_int")[0]
        for form in ("size", "speed")
    )
    limit = (least + 3 * most) // 4
    api.emit(model, "c", tmp_path, chip="cortex-m0", max_flash=limit)
    options = emitted_options(tmp_path / "model.c")
    (check,) = api.verify(model, chip="cortex-m0", files=tmp_path).checks
    assert options.optimize == "mixed" and check.ok and check.usage[0].flash <= limit
    more = compiled(model, tmp_path, "cortex-m0", optimize="mixed", coded=options.coded + 1)
    assert more.footprint("model_predict_int")[0] > limit
    with pytest.raises(DapgcError, match=r"smallest form takes [\d,]+ bytes of flash"):
        api.emit(model, "c", tmp_path, chip="cortex-m0", max_flash=least // 2)
    with pytest.raises(DapgcError, match="needs a chip"):
        api.emit(model, "c", tmp_path, max_flash=limit)


def test_the_nearest_model_that_is_named_does_fit():
    table = random_table(0)
    with pytest.raises(DapgcError, match="the nearest takes") as refused:
        api.train(table, replace(M0, max_flash=6, max_latency=3))
    flash, latency = map(
        int, re.search(r"(\d+) bytes of flash and at most (\d+)", str(refused.value)).groups()
    )
    assert api.train(table, replace(M0, max_flash=flash, max_latency=latency)).graph.vertices


def test_a_stopped_run_keeps_the_limits_and_resumes_to_the_same_model(tmp_path):
    table, options = random_table(2), replace(M0, max_flash=400, max_latency=120)
    whole, stop, checkpoint = api.train(table, options), threading.Event(), tmp_path / "checkpoint"

    def progress(report):
        if report.score and report.stage.startswith("search"):
            stop.set()

    stopped = api.train(table, options, progress=progress, stop=stop, checkpoint=checkpoint)
    assert checkpoint.exists() and stopped.graph.vertices
    assert stopped.point.build.flash <= 400 and stopped.point.build.latency <= 120
    assert api.train(table, options, checkpoint=checkpoint) == whole


@pytest.mark.parametrize("more", [QUICK_OPTIONS, {"min_recall": {"1": 0.9}}, {"restarts": 2}])
def test_other_ways_of_training_keep_the_limits(tmp_path, more):
    table = random_table(1)
    fitted = DAPGClassifier(chip="cortex-m0", max_flash=350, int_type="int16", **more).fit(
        table.rows(), table.classes
    )
    assert fitted.model_.graph.vertices
    assert compiled(fitted.model_, tmp_path, "cortex-m0").footprint("model_predict_int")[0] <= 350


def test_bad_requests_are_refused_before_the_search(tmp_path):
    assert "needs --chip" in run("train", PENGUINS, "-o", tmp_path / "m", "--max-flash", 99, status=2).stderr
    assert "int8 cannot hold column" in refusal("train", PENGUINS, "-o", tmp_path / "m", "--int-type", "int8")
    with pytest.raises(DapgcError, match="max_latency needs a chip"):
        api.train(random_table(0), TrainOptions(max_latency=50))


@pytest.mark.parametrize(
    ("deployment", "build"),
    [
        (Deployment("z80"), Build("speed")),
        (Deployment("avr", "int64"), Build("speed")),
        (Deployment("avr", max_flash=0), Build("speed")),
        (Deployment("avr"), None),
        (Deployment("avr"), Build("speed", coded=2)),
        (Deployment(max_latency=9), None),
    ],
)
def test_a_deployment_is_outside_the_hash_and_must_be_valid(tmp_path, deployment, build):
    model = random_model(0)
    other = structs.replace(model, deployment=deployment, front=(structs.replace(model.point, build=build),))
    assert other.hash == model.hash
    with pytest.raises(DapgcError):
        api.save(other, tmp_path / "model")


def test_the_mean_path_is_that_of_the_training_rows():
    table = random_table(3)
    model = api.train(table, TrainOptions(**QUICK_OPTIONS))
    paths = (trace(model.graph, model.features, model.schema, row).visits for row in table.rows().tolist())
    steps = [sum(max(1, len(model.graph.nodes[v.node].program) - 1) for v in visits) for visits in paths]
    assert json.loads(api.show(model, "json"))["mean_path"] == pytest.approx(np.mean(steps), abs=0.051)
