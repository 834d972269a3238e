"""Each bid of a team as a formula in the user's column names and units."""

from collections import defaultdict
from typing import NamedTuple

from dapgc.model import Model
from dapgc.model.graph import Bid, Program
from dapgc.model.ops import Op
from dapgc.views.folding import FormulaBuilder
from dapgc.views.formula import margin_text

HIGHEST_WINS = "the highest bid wins"


class BidFormula(NamedTuple):
    """`parts` joined by spaces is the amount bid. `caveat` gives its margin, and is empty if it is exact."""

    bid: Bid
    parts: list[str]
    caveat: str


def bid_formula(bid: Bid, builder: FormulaBuilder) -> BidFormula:
    formula = builder.weighted_sum(net_weights(bid.program), bid.offset)
    return BidFormula(bid, formula.parts, margin_text(formula))


def team_formulas(model: Model) -> dict[int, list[BidFormula]]:
    """By each team's number, which follows those of the nodes."""
    builder, graph = FormulaBuilder(model), model.graph
    teams = enumerate(graph.teams, len(graph.nodes))
    return {index: [bid_formula(bid, builder) for bid in team.bids] for index, team in teams}


def net_weights(program: Program) -> dict[int, int]:
    """The signed weight of each feature in a program of ADD and MINUS steps."""
    weights: dict[int, int] = defaultdict(int)
    for step in program:
        weights[step.feature] += step.weight if step.op is Op.ADD else -step.weight
    return dict(weights)
