"""Verification passes right teams and gradings, and catches wrong ones and says where, in every language."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

from dapgc.chips.catalog import CHIPS
from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.rendering import render
from dapgc.emit.stamp import write_files
from dapgc.model import Point
from dapgc.model.graph import Step, Team
from dapgc.model.ops import Op
from dapgc.verify import known_answers, verify
from tests.random_models import random_model, random_rows
from tests.verify_models import centroid_model, emit_with_edit, miscompile, with_bid, with_node

# Two nodes, and then a team.
MODEL, TEAM = centroid_model(0, 9, 4, nodes=2), 2
BIDS = MODEL.graph.teams[0].bids
PLACE = 5
BID = BIDS[PLACE]


def with_slope(grading, error):
    (term,) = grading.terms
    return replace(grading, terms=(replace(term, slope=term.slope + error),))


BELOW, ABOVE = MODEL.graph.nodes[1].gradings
FAULTS = {
    "offset": with_bid(MODEL, TEAM, PLACE, offset=BID.offset + 1),
    "weight": with_bid(MODEL, TEAM, PLACE, program=(*BID.program, Step(Op.MINUS, 0))),
    "tie": replace(MODEL, front=(Point(replace(MODEL.graph, teams=(Team(BIDS[::-1]),))),)),
    "slope": with_bid(MODEL, TEAM, PLACE, grading=with_slope(BID.grading, 1)),
    "shift": with_bid(MODEL, TEAM, PLACE, grading=replace(BID.grading, shift=BID.grading.shift + 1)),
    "node's slope": with_node(MODEL, 1, gradings=(with_slope(BELOW, -1), ABOVE)),
}


def failures(chip="host"):
    found = [check.failure for check in verify(MODEL, chip=chip).checks]
    assert all(found) and len(found) == (6 if chip == "host" else 2)
    return found


@pytest.mark.parametrize(
    ("seed", "nodes", "teams", "graded"), [(0, 0, 1, False), (2, 9, 3, True), (3, 9, 0, True)]
)
def test_random_teams_and_gradings_agree_in_every_language(seed, nodes, teams, graded):
    model = random_model(seed, nodes=nodes, teams=teams, graded=graded, classes=6)
    rows = random_rows(np.random.default_rng(seed), model.schema.slots, model.features, 300)
    verdict = verify(model, rows)
    assert verdict.ok, verdict
    assert verdict.as_json()["coverage"]["bids"] == sum(len(team.bids) for team in model.graph.teams)


def test_one_team_of_sixty_passes_with_its_self_test_and_every_bid_at_a_tie(tmp_path):
    model = centroid_model(0, 60, 10)
    for lang in ("c", "python", "numpy"):
        write_files(
            render(model, lang, EmitOptions(self_test=True), known_answers=known_answers(model)), tmp_path
        )
    verdict = verify(model, files=tmp_path)
    assert verdict.ok, verdict
    assert "Generated rows let 60 of 60 bids win, 60 of them right at a tie." in str(verdict)


@pytest.mark.parametrize(("fault", "chip"), [("offset", "host"), ("weight", "host"), ("offset", "avr")])
def test_a_miscompiled_bid_is_named_from_its_trace(monkeypatch, fault, chip):
    miscompile(monkeypatch, FAULTS[fault])
    for failure in failures(chip):
        got, right = re.fullmatch(r"team 2's bid for 'c5' is (\S+), not (\S+)", failure.message).groups()
        assert failure.node == TEAM
        if fault == "offset":
            assert int(got) == int(right) + 1


@pytest.mark.parametrize(
    ("fault", "chip"), [("offset", "host"), ("weight", "host"), ("tie", "host"), ("tie", "cortex-m4")]
)
def test_a_wrong_bid_or_tie_in_the_shipped_code_alone_changes_a_class(monkeypatch, fault, chip):
    miscompile(monkeypatch, FAULTS[fault], builds=[False])
    found = failures(chip)
    # Rust and JavaScript are traced as they ship, so there a wrong bid shows in the trace first.
    for failure in found[4:]:
        assert failure.node == 2 and ("'s bid for" in failure.message or "by a bid" in failure.message)
    for failure in found[:4]:
        right, wrong = re.search(r"by a bid of (\S+) to (\S+); .* team 2$", failure.message).groups()
        assert (right == wrong) if fault == "tie" else ("'c5'" in failure.message)


@pytest.mark.parametrize(
    ("fault", "chip", "named"),
    [
        ("slope", "host", "'c5' probability .* team 2"),
        ("shift", "host", "'c5' probability .* team 2"),
        ("node's slope", "host", "'c1' probability .* node 1"),
        ("shift", "cortex-m0", "'c5' probability .* team 2"),
    ],
)
def test_a_wrong_grading_is_caught_and_its_class_named(monkeypatch, fault, chip, named):
    miscompile(monkeypatch, FAULTS[fault])
    for failure in failures(chip):
        assert re.fullmatch(f"gave {named}", failure.message), failure.message


@pytest.mark.parametrize(
    ("lang", "optimize"), [("c", "speed"), ("c", "size"), ("python", "speed"), ("numpy", "speed")]
)
def test_an_offset_altered_by_hand_names_its_team(tmp_path, lang, optimize):
    emit_with_edit(MODEL, FAULTS["offset"], lang, tmp_path, optimize=optimize)
    (check,) = verify(MODEL, files=tmp_path).checks
    assert check.problems[0].endswith("in team 2")
    assert check.failure.message.endswith("the row visits edited team 2")


@pytest.mark.parametrize("chip", CHIPS)
def test_teams_agree_on_chips_and_count_in_the_worst_case(chip):
    # A given row that ends at the first node sets the mean, so only generated rows reach the team.
    model = centroid_model(1, 30, 6, nodes=1)
    corner = np.zeros((1, 6), np.float32)
    corner[0, [step.feature for step in model.graph.nodes[0].program if step.op is Op.MINUS]] = 255
    verdict = verify(model, corner, chip=chip)
    assert verdict.ok and not any(check.unchecked for check in verdict.checks), verdict
    assert all(usage.worst > usage.mean + 30 * 6 for check in verdict.checks for usage in check.usage)
