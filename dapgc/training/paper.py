"""A model by the paper's method, which fits every row and holds none out."""

from dapgc.lowering import size_of
from dapgc.model import Model, Point, Round, Training
from dapgc.options import TrainOptions
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control
from dapgc.search.paper.evolve import evolve
from dapgc.search.soft_graph import accuracy, freeze, hard_routing, mean_instructions, predict
from dapgc.training.encoded import EncodedTable
from dapgc.training.points import confusion, share
from dapgc.training.windowing import stream_of


def train_paper(
    source: EncodedTable,
    validation: EncodedTable | None,
    options: TrainOptions,
    restart: int,
    control: Control,
    checkpoint: Checkpoint,
) -> Model:
    rows = source.rows()
    judge = None if validation is None else validation.rows()
    elites = evolve(rows, len(source.schema.labels), options, (options.seed, restart), control, checkpoint)
    front: list[tuple[int, Point]] = []
    curve, stream = [], stream_of(source.table)
    for graph, fitted in elites:
        if front and share(fitted) <= front[-1][1].score:
            continue
        frozen = freeze(graph, rows)
        alone = Model(source.schema, source.features, (Point(frozen),), stream=stream)
        size, before = size_of(alone), alone.window_instructions
        curve.append(Round(size, share(fitted), None if judge is None else share(accuracy(graph, judge))))
        limited = (
            (size, options.max_bytes),
            (before + frozen.longest_path, options.max_instructions),
            (before + mean_instructions(graph, hard_routing(graph, rows)), options.max_mean_instructions),
            (len(alone.used_inputs), options.max_columns),
        )
        if all(limit is None or amount <= limit for amount, limit in limited):
            judged = () if judge is None else confusion(judge.classes, predict(graph, judge))
            front = [
                *(each for each in front if each[0] < size),
                (size, Point(frozen, share(fitted), judged)),
            ]
    estimate = "" if judge is None else "the validation table, which neither fitted nor chose the model"
    training = Training("paper", options.seed, len(rows), estimate, tuple(curve))
    return Model(
        source.schema,
        source.features,
        tuple(point for _, point in front),
        len(front) - 1,
        training,
        stream=stream,
    )
