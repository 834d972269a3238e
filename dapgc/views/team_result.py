"""What each class bid for one row, and where the winner's lead came from."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dapgc.model import Model
from dapgc.model.interpreter import Trace
from dapgc.views.bids import HIGHEST_WINS, net_weights
from dapgc.views.folding import FormulaBuilder
from dapgc.views.text import aligned, value_name
from dapgc.wording import counted

_MOST_BIDS_SHOWN = 10
_MOST_CONTRIBUTIONS_SHOWN = 12


@dataclass(frozen=True)
class TeamResult:
    """`bids` has each label's bid, from the winner down.

    `contributions` has what each column or difference adds to the lead, beyond what its typical value would,
    from the largest either way.
    """

    team: int
    bids: dict[str, int]
    contributions: dict[str, int]

    @property
    def lead(self) -> int:
        first, second, *_ = self.bids.values()
        return first - second

    @property
    def starting_lead(self) -> int:
        """The lead if every number were at its stand-in and no test held."""
        return self.lead - sum(self.contributions.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "team": self.team,
            "bids": [{"label": label, "bid": amount} for label, amount in self.bids.items()],
            "lead": self.lead,
            "starting_lead": self.starting_lead,
            "contributions": [{"name": name, "adds": adds} for name, adds in self.contributions.items()],
        }

    def bid_lines(self, width: int) -> list[str]:
        """As a step of a path whose titles are this wide."""
        rows = [(value_name(label), "bids", str(amount)) for label, amount in self.bids.items()]
        lines = aligned(rows[:_MOST_BIDS_SHOWN], "<<")
        if rest := rows[_MOST_BIDS_SHOWN:]:
            lines.append(f"  and {counted(len(rest), 'other bid')} of at most {rest[0][-1]}")
        title = f"  team {self.team}: ".ljust(width) + HIGHEST_WINS
        return [title, *(" " * width + line for line in lines)]

    def lead_lines(self, column: str = "column") -> list[str]:
        winner, second, *_ = map(value_name, self.bids)
        amounts = list(self.contributions.items())
        if rest := amounts[_MOST_CONTRIBUTIONS_SHOWN:]:
            amounts[-len(rest) :] = [(f"({len(rest):,} more)", sum(adds for _, adds in rest))]
        rows = [(name, f"{adds:+}") for name, adds in [*amounts, ("(starting lead)", self.starting_lead)]]
        outcome = f"leads {second} by {self.lead}" if self.lead else f"ties with {second} and is listed first"
        return [f"{winner} {outcome}. What each {column} adds to the lead:", *aligned(rows)]


def team_result(model: Model, trace: Trace, codes: Mapping[int, int]) -> TeamResult | None:
    """For the row with these `codes` by feature, if it ends at a team."""
    if trace.team is None:
        return None
    team, builder = model.graph.teams[trace.team - len(model.graph.nodes)], FormulaBuilder(model)
    ranked = sorted(zip(team.bids, trace.bids, strict=True), key=lambda pair: -pair[1])
    totals: dict[str, int] = defaultdict(int)
    for sign, (bid, _) in zip((1, -1), ranked, strict=False):
        for index, weight in net_weights(bid.program).items():
            totals[builder.quantity(index).name] += (
                sign * weight * (codes[index] - builder.term(index).typical)
            )
    return TeamResult(
        trace.team,
        {model.schema.labels[bid.leaf.label]: amount for bid, amount in ranked},
        {name: adds for name, adds in sorted(totals.items(), key=lambda pair: -abs(pair[1])) if adds},
    )
