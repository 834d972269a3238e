"""The most accurate model that fits a chip: search, compile, and correct the search's limits.

Quick pilot searches show what a byte and a step cost as code and as a table. Full searches then aim at the
limits in the form that promises more. Only a point that the compiler has confirmed is ever kept.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from msgspec import structs

from dapgc.chips.catalog import CHIPS
from dapgc.chips.forms import FormCosts, form_costs
from dapgc.chips.remembered import deployment_of
from dapgc.errors import DapgcError
from dapgc.lowering import size_of
from dapgc.model import Build, Model
from dapgc.options import Progress, TrainOptions
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control, Stopped
from dapgc.search.tuning import DEFAULT_TUNING
from dapgc.training.attempts import AttemptLog
from dapgc.training.calibration import Allowance, Sample, allowed
from dapgc.training.narrowing import NoMeasureFits

Search = Callable[..., Model]
_Result = TypeVar("_Result")

_PILOT_TUNING = replace(DEFAULT_TUNING, least_loss_for_a_teacher=math.inf, refining_rounds=1)
_PILOT_BYTES, _PILOT_BYTES_PER_CLASS = 256, 16
# Enough for one step on one column, by how long its scaling is.
_LEAST_BYTES = (12, 24)
# Full searches of a form: more only while none has fitted.
_USUAL_ATTEMPTS, _MOST_ATTEMPTS = 3, 5
# A correction by less would be lost in the luck of a search.
_LEAST_CORRECTION = 1.08
# A graph that uses less of a limit was not held back by it.
_BINDING_SHARE = 0.7
# A form whose pilot has so much more loss than the other's gets no full search.
_HOPELESS_LOSS = 1.15


def train_for_chip(
    search: Search, options: TrainOptions, classes: int, control: Control, state: Checkpoint
) -> Model:
    """`search(options=, checkpoint=)` gives a model, and in the default method also takes `tuning`."""
    with ExitStack() as stack:
        chip_search = _ChipSearch(search, options, control, state, stack)
        if options.method == "paper" or not (options.max_flash or options.max_latency):
            chip_search.models.append(search(options=options, checkpoint=state))
        else:
            with suppress(Stopped):
                chip_search.run(classes)
        return chip_search.result()


class _ChipSearch:
    def __init__(
        self, search: Search, options: TrainOptions, control: Control, state: Checkpoint, stack: ExitStack
    ) -> None:
        self._search, self._options, self._control, self._state = search, options, control, state
        self._wanted, self._stack, self._report = deployment_of(options), stack, control.report
        self._only_table = bool(options.max_bytes and not options.max_flash)
        self._costs: dict[str, FormCosts] = {}
        self._thorough: list[Model] = []
        self.models: list[Model] = []

    def run(self, classes: int) -> None:
        options, self._log = self._options, AttemptLog(self._state)
        first = Allowance(
            max(_PILOT_BYTES, _PILOT_BYTES_PER_CLASS * classes), options.max_latency or math.inf
        )
        pilot = self._attempt(first, is_pilot=True)
        if not pilot.graph.vertices:
            pilot = self._attempt(first)
        if not pilot.graph.vertices:
            return
        forms = ["size"] if self._only_table else ["speed", "size"] if options.max_flash else ["speed"]
        plans = {form: self._corrected(pilot, form) for form in forms}
        # A form that has room for less in both ways is no rival.
        if len(forms) > 1 and (best := [f for f in forms if all(map(plans[f].covers, plans.values()))]):
            plans = {best[0]: plans[best[0]]}
        if len(plans) > 1:
            pilots = {form: self._attempt(plan, is_pilot=True) for form, plan in plans.items()}
            least = min(1 - each.point.score for each in pilots.values())
            hopeful = (form for form in forms if 1 - pilots[form].point.score <= least * _HOPELESS_LOSS)
            plans = {form: self._corrected(pilots[form], form) for form in hopeful}
        for form, plan in plans.items():
            if not self._approach(form, plan):
                break
        for size in _LEAST_BYTES:
            if not self._best(self.models) and self._attempt(Allowance(size, 1)).graph.vertices:
                break

    def _approach(self, form: str, plan: Allowance) -> bool:
        """Whether the last search was short of bytes, so that a denser form might do better."""
        tried: list[Allowance] = []
        has_fitted = False
        while plan not in tried and len(tried) < (_USUAL_ATTEMPTS if has_fitted else _MOST_ATTEMPTS):
            tried.append(plan)
            model = self._attempt(plan)
            if not model.graph.vertices:
                return True
            fits, used, better = self._fits(model), _used(model), self._corrected(model, form)
            binds = [amount >= _BINDING_SHARE * limit for amount, limit in zip(used, plan, strict=True)]
            grows = [new >= _LEAST_CORRECTION * old for new, old in zip(better, plan, strict=True)]
            if fits and not any(a and b for a, b in zip(binds, grows, strict=True)):
                break
            has_fitted |= fits
            # The two limits could take turns to be broken, so the last attempts only shrink.
            plan = better if len(tried) < _USUAL_ATTEMPTS else Allowance(*map(min, better, plan))
        return binds[0]

    def _attempt(self, plan: Allowance, is_pilot: bool = False) -> Model:
        options, number = self._options, len(self.models)
        if number:
            self._control.check()
        if number < len(self._log.finished):
            model = self._log.finished[number]
        else:
            path = _least(plan.path, options.max_instructions)
            # A limit on the mean turns the search to time. A tighter one would favour long chains of short
            # nodes, whose branches the longest path does not count. A window's passes never vary.
            mean = math.inf if options.window else plan.path
            limited = replace(
                options,
                max_bytes=_least(plan.bytes, options.max_bytes),
                max_instructions=path,
                max_mean_instructions=_least(mean, options.max_mean_instructions),
                effort=1 if is_pilot else options.effort,
            )
            self._control.report = partial(self._relay, number, is_pilot, self._best(self.models))
            tuning = _PILOT_TUNING if is_pilot else DEFAULT_TUNING
            search = partial(self._search, checkpoint=self._log, tuning=tuning)
            try:
                model = search(options=limited)
            except NoMeasureFits as error:
                # The cheapest measure shows how near to the limit a model can come.
                least = _least(error.least, options.max_instructions)
                model = search(options=replace(limited, max_instructions=least))
            if not (self._control.stop.is_set() or self._control.ran_out_of_time):
                self._log.finish(model)
        self.models.append(model)
        self._thorough += [] if is_pilot else [model]
        return model

    def _relay(self, number: int, is_pilot: bool, best: Model | None, step: Progress) -> None:
        """Progress shows only what is known to fit. How many searches there will be is not known."""
        stage = f"{'pilot' if is_pilot else 'search'} {number + 1} for {self._wanted.chip}: {step.stage}"
        score, size = (best.point.score, int(_used(best).bytes)) if best else (None, None)
        self._report(Progress(stage, 1 - 0.7 ** (number + step.done), score, size))

    def _corrected(self, model: Model, form: str) -> Allowance:
        """By the chosen graph and the smallest."""
        if not model.graph.vertices:
            return Allowance(_LEAST_BYTES[0], 1)
        sizes, paths = [], []
        for each in next(each for each in _points(model) if each.graph.vertices), model:
            flash = self._ask(each, lambda costs: costs.flash(form))
            is_timed = self._wanted.max_latency and math.isfinite(flash)
            latency = self._ask(each, lambda costs: costs.build(form).latency) if is_timed else None
            sizes.append(Sample(int(_used(each).bytes), flash))
            paths.append(Sample(int(_used(each).path), latency or math.inf))
        return Allowance(
            max(allowed(self._wanted.max_flash, *sizes), _LEAST_BYTES[0]),
            max(allowed(self._wanted.max_latency, *paths), 1),
        )

    def _build(self, model: Model) -> Build:
        if self._only_table:
            return self._ask(model, lambda costs: costs.build("size"))
        build = self._ask(model, lambda costs: costs.quickest(self._wanted.max_flash))
        if build.coded and self._wanted.excess(build) > 1:
            # Code makes the usual row quicker, but its worst can be slower than the table's.
            return min(build, self._ask(model, lambda costs: costs.build("size")), key=self._wanted.excess)
        return build

    def _fits(self, model: Model) -> bool:
        wanted = self._wanted
        # Bisecting the mixed form takes many compiles, and two forms mostly settle it.
        if not (self._only_table or wanted.max_latency):
            flashes = (
                self._ask(model, partial(FormCosts.flash, optimize=form)) for form in ("size", "speed")
            )
            return any(flash < (wanted.max_flash or math.inf) + 1 for flash in flashes)
        return wanted.excess(self._build(model)) <= 1

    def _best(self, models: list[Model]) -> Model | None:
        """The best-scored chosen point that fits, or else a smaller one.

        A chosen point was refined after it was scored, so it is better than others of its score.
        """
        smaller = [each for model in models for each in _points(model)[: model.chosen]]
        ranked = (each for group in (models, smaller) for each in sorted(group, key=lambda m: -m.point.score))
        return next((each for each in ranked if each.graph.vertices and self._fits(each)), None)

    def result(self) -> Model:
        was_cut_short = self._control.stop.is_set() or self._control.ran_out_of_time
        best = self._best(self.models if was_cut_short else self._thorough) or self._best(self.models)
        if best is None:
            graphs = [each for model in self.models for each in _points(model)]
            best = next((each for each in graphs if not each.graph.vertices), self.models[-1])
            learned = any(model.graph.vertices for model in self.models) and not was_cut_short
            if learned or not self._fits(best):
                self._refuse([each for each in graphs if each.graph.vertices] or graphs)
        kept = [each for each in _points(best) if self._fits(each)]
        front = tuple(structs.replace(each.point, build=self._build(each)) for each in kept)
        return structs.replace(best, front=front, chosen=[each.chosen for each in kept].index(best.chosen))

    def _refuse(self, models: list[Model]) -> None:
        nearest = min(map(self._build, models), key=self._wanted.excess)
        unit = CHIPS[str(self._wanted.chip)].cost_unit
        self._state.discard()
        raise DapgcError(
            f"no model that tells the classes apart fits these limits on {self._wanted.chip}: "
            f"the nearest takes {nearest.costs(unit)}"
        )

    def _ask(self, model: Model, question: Callable[[FormCosts], _Result]) -> _Result:
        if model.hash not in self._costs:
            costs = form_costs(model, str(self._wanted.chip), self._wanted.int_type)
            self._costs[model.hash] = self._stack.enter_context(costs)
        try:
            return question(self._costs[model.hash])
        except DapgcError:
            # Ctrl-C in a terminal ends the compiler too.
            if not self._control.stop.is_set():
                raise
            return question(self._costs[model.hash])


def _points(model: Model) -> list[Model]:
    return [model.at_point(index) for index in range(len(model.front))]


def _used(model: Model) -> Allowance:
    return Allowance(size_of(model), model.window_instructions + model.graph.longest_path)


def _least(amount: float, limit: int | None) -> int | None:
    return limit if amount >= (limit or math.inf) else max(int(amount), 1)
