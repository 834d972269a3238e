"""The options for a model's code: those that it was trained for, unless others are given."""

from dataclasses import replace
from typing import Any

from dapgc.emit.emit_options import EmitOptions
from dapgc.emit.targets import DEFAULT_LANG, target_of
from dapgc.errors import DapgcError
from dapgc.model import Build, Deployment, Model
from dapgc.options import TrainOptions


def deployment_of(options: TrainOptions) -> Deployment:
    return Deployment(
        options.chip, options.int_type, options.max_bytes, options.max_flash, options.max_latency
    )


def remembered_options(model: Model, name: str = "model", lang: str = DEFAULT_LANG) -> EmitOptions:
    wanted = model.deployment
    if not target_of(lang).chip_runner:
        return EmitOptions(name, int_type=wanted.int_type)
    build = model.point.build or Build("size" if wanted.max_bytes else "speed")
    return EmitOptions(name, build.optimize, int_type=wanted.int_type, chip=wanted.chip, coded=build.coded)


def settle_options(
    model: Model, name: str, lang: str, max_flash: int | None, **given: Any
) -> tuple[EmitOptions, Build | None]:
    """The options, and what they cost if that is known. The chip "host" stands for none.

    Only `max_flash` needs a compiler. It picks the quickest form that fits, or confirms the one given.
    """
    remembered = remembered_options(model, name, lang)
    if given.get("chip") == "host":
        given["chip"] = None
    if not (has_chips := target_of(lang).chip_runner) and (max_flash or given.get("chip")):
        raise DapgcError(f"{lang} code is not made for a chip or a limit on flash")
    options = replace(remembered, **{"coded": 0, **given} if "optimize" in given else given)
    if max_flash is None:
        is_as_built = has_chips and replace(options, self_test=False) == remembered
        return options, model.point.build if is_as_built else None
    if options.chip is None:
        raise DapgcError("a limit on flash needs a chip")
    from dapgc.chips.forms import form_costs

    with form_costs(model, options.chip, options.int_type) as costs:
        is_given = "optimize" in given
        build = costs.build(options.optimize, options.coded) if is_given else costs.quickest(max_flash)
    if build.flash > max_flash:
        which = f"the {build.optimize} form" if is_given else "the smallest form"
        raise DapgcError(
            f"{which} takes {build.flash:,} bytes of flash on {options.chip}, which is over {max_flash:,}"
        )
    return replace(options, optimize=build.optimize, coded=build.coded), build
