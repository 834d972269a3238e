"""One HTML page about a model, which needs no other file and no network."""

from functools import partial

from dapgc.model import Model
from dapgc.views import plots, probability_plots, rules, summary
from dapgc.views.bids import HIGHEST_WINS, team_formulas
from dapgc.views.conditions import conditions
from dapgc.views.drawing import draw, fill
from dapgc.views.legend import column_noun, legend, row_noun
from dapgc.views.log_plot import log_plot
from dapgc.views.metrics import Evaluation, estimate, estimated_alarms
from dapgc.views.text import cell_name, decimal_share, percent, printable, value_name
from dapgc.wording import counted

_MOST_NODES_DRAWN = 500


def report(model: Model, given: Evaluation | None = None) -> str:
    """The headline is the estimate from training, unless rows that the model has not fitted are `given`."""
    headline = given if given and not given.fitted else estimate(model, model.point)
    evaluation = given or headline
    facts = summary.summary(model)
    found, teams = conditions(model), team_formulas(model)
    names = rules.code_names(model)
    curve = model.training.curve
    plotted_log = None
    if model.stream and given and given.excerpt:
        plotted_log = log_plot(model.stream, given.excerpt, given.labels)
    return fill(
        "page",
        facts=facts,
        headline=headline,
        evaluation=evaluation,
        given=given,
        alarms=headline.alarms if headline else estimated_alarms(model),
        probability_plots=given and given.histograms and probability_plots.data_urls(given),
        out_of_time=summary.OUT_OF_TIME,
        drawing=draw(model, found, _MOST_NODES_DRAWN, linked=True),
        conditions=found,
        branch_text=partial(rules.branch_text, model),
        program_lines=partial(rules.program_lines, model, names=names),
        teams=teams,
        highest_wins=HIGHEST_WINS,
        bidder=partial(rules.bidder, model),
        evidence=partial(rules.evidence, model),
        bid_program_lines=partial(rules.bid_program_lines, model, names=names),
        notes=rules.notes(model, found, teams),
        ranges=rules.range_rows(model, found),
        codes=rules.code_lines(model, names),
        front_rows=summary.front_rows(facts["front"]),
        front_plot=plots.front_plot(facts["front"], model.chosen),
        curve_plot=curve and plots.curve_plot(curve, row_noun(model)),
        log_plot=plotted_log,
        legend=legend(model),
        row=row_noun(model),
        column=column_noun(model),
        confusion_plot=evaluation and evaluation.has_many_classes and plots.confusion_plot(evaluation),
        counted=counted,
        percent=percent,
        decimal_share=decimal_share,
        printable=printable,
        value_name=value_name,
        cell_name=cell_name,
    )
