"""A model by the paper's method, which fits every row and holds none out."""

from dapgc.lowering import size_in_bytes
from dapgc.model import Model, Point, Round, Training
from dapgc.options import TrainOptions
from dapgc.search.checkpoint import Checkpoint
from dapgc.search.control import Control
from dapgc.search.paper.evolve import evolve
from dapgc.search.soft_graph import accuracy, freeze, hard_routing, mean_instructions, predict
from dapgc.training.encoded import EncodedTable
from dapgc.training.points import confusion, share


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
    curve = []
    for graph, fitted in elites:
        if front and share(fitted) <= front[-1][1].score:
            continue
        frozen = freeze(graph, rows)
        size = size_in_bytes(frozen, source.features)
        curve.append(Round(size, share(fitted), None if judge is None else share(accuracy(graph, judge))))
        columns = {slot for index in frozen.used_features for slot in source.features[index].slots}
        limited = (
            (size, options.max_bytes),
            (frozen.longest_path, options.max_instructions),
            (mean_instructions(graph, hard_routing(graph, rows)), options.max_mean_instructions),
            (len(columns), options.max_columns),
        )
        if all(limit is None or amount <= limit for amount, limit in limited):
            judged = () if judge is None else confusion(judge.classes, predict(graph, judge))
            front = [
                *(each for each in front if each[0] < size),
                (size, Point(frozen, share(fitted), judged)),
            ]
    estimate = "" if judge is None else "the validation table, which neither fitted nor chose the model"
    training = Training("paper", options.seed, len(rows), estimate, tuple(curve))
    return Model(source.schema, source.features, tuple(point for _, point in front), len(front) - 1, training)
