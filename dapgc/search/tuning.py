"""Every tunable constant of the default search. Sizes of tiles and jobs stand where they are used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # The sweep over byte budgets
    first_bytes_per_class: int = 8  # about one short node for each
    top_bytes_without_a_limit: int = 16_384  # half the flash of a small chip
    budget_growth: float = 1.5  # finer steps cost time, and coarser ones skip good sizes
    budget_leeway: float = 1.2  # only the user's limit is hard, so nodes just past a budget stay
    patience: float = 2.5  # a sweep ends once its graph has grown by this factor without a clear gain
    patience_under_a_limit: float = 5  # those bytes are free, so it looks further
    fewest_bytes_to_judge: int = 24  # smaller graphs say nothing about larger ones
    clear_standard_errors: float = 0.5  # a smaller difference in held-out score is noise
    overfit_lead: float = 0.01  # labels alone serve until fitted rows lead held-out ones by this
    overfit_share: float = 0.15  # and by this share of the error, as noisy labels give wider gaps
    stuck_standard_errors: float = 2  # a graph so far behind those that were scored is not what they promise
    nearly_perfect: float = 0.997  # a graph that scores more cannot be overfitting

    # The rows and the ridge for one budget
    rows_per_byte: int = 25  # a small graph needs few rows
    fewest_rows: int = 3000  # fewer would save little time
    fewest_errors: int = 200  # a sample must show enough mistakes to learn from
    ridge: float = 2.5e-6  # widens each node's margin
    ridge_growth: float = 1.5  # a power of the column count: each column is one more way to fit noise
    clean_error: float = 0.02  # below this the labels count as clean, and the ridge shrinks in step
    least_ridge_share: float = 0.01  # rows that separate still need some margin

    # Rounds of moves
    growing_rounds: int = 3  # the price needs a few to find each budget
    refining_rounds: int = 13  # only the chosen size gets these, so they can be many
    last_prunings: int = 2  # each refits too, and the most accurate is kept
    growing_convexity: float = 2.0  # near the logistic loss, so wrong rows still have a gradient
    pruning_convexity: float = 0.5  # near the error rate, which is what is scored
    refits_per_round: int = 2  # a second Newton step lets neighbours adapt to the first
    refit_batches: int = 3  # nodes that move together overshoot, but each batch routes all rows again
    rewirings_per_round: int = 1  # each scores every pair of edge and vertex, which is slow
    least_rewiring_bytes: float = 0.3  # a redirected edge must save this many bytes' worth, or it is noise
    fewest_classes_for_a_tree: int = 3  # grown node by node, many classes would form one long chain
    class_tree_evenness: float = 2.0  # a power: even halves keep paths short, wide gaps keep nodes simple
    path_share: float = 0.75  # of an even share of the instruction limit, to leave room for later nodes

    # The price of a byte
    first_price: float = 0.003  # of a constant model's loss, so that it scales with the table
    lowest_price: float = 0.001  # below this, bytes buy only noise
    price_powers: tuple[float, float] = (2, 0.5)  # of size over budget, and of its trend, since size lags
    price_steps: tuple[float, float] = (0.35, 1.6)  # a round's extremes; a steep rise would prune good nodes
    pruning_steps: tuple[float, float] = (1.1, 2)  # the same while pruning, where it must always rise
    trend_offset_bytes: int = 20  # or one node would look like a steep trend in a small graph
    saturated_share: float = 0.5  # filling less of a budget at the lowest price, the rows need no more

    # Estimated bytes
    node_bytes: float = 4.0  # a threshold and two edges
    first_use_bytes: tuple[float, float] = (1.0, 7.0)  # to define an equality test, and a window
    usual_scaling_share: float = 0.9  # a scaling that so many features share is free to each of them
    packed_step_bytes: float = 0.1  # a packed run is half a byte a feature, so its steps cost only time
    fewest_packed_features: int = 16  # a young graph will come to read more than it does
    packing_noise: tuple[float, float] = (0.5, 1.8)  # programs near break-even try both kinds of storage
    max_weights: tuple[int, int] = (7, 3)  # light ones leave more of a step's byte for the gap to its feature
    most_features_for_heavy_weights: int = 200  # past this, gaps are long

    # Growing
    fewest_tries: int = 3  # new nodes fitted in a round, as the first choice of edge often fails
    tries_per_node: float = 0.15  # so that weak nodes are replaced even at a steady size
    most_growth: float = 0.4  # further tries per node while under budget; more would mend the same rows
    well_filled: float = 0.8  # forced nodes crowd a tight budget, so they stop at this share of it
    share_of_cost: float = 0.5  # all that a new node must cover, since it gains once its neighbours adapt
    traffic_penalty: float = 5.0  # favours edges that few rows take, which keeps paths short
    site_noise: float = 0.3  # so that an edge that failed is not tried for ever
    rows_to_pick_sites: int = 15_000  # ranking edges needs no more
    most_site_thinning: int = 4  # but edges that few rows take must still see some
    balances: tuple[float, ...] = (1.0, 1.0, 0.6, 0.3, 0.0, 0.0)  # by step; uneven sides give a constant
    most_features_for_stumps: int = 200  # past this, a histogram for each costs more than it finds
    stump_softnesses: tuple[float, ...] = (0.01, 0.05, 0.25)  # of the range: a sharp edge, or a slope

    # The pair screen
    screened_pairs: int = 2  # a walk on more features would seldom find the pair
    screen_rows: int = 2048  # its matrix product grows with these
    screen_features: int = 4096  # and with the square of these
    most_features_to_screen_again: int = 512  # wider tables pay for it only once
    pair_lengths: tuple[int, ...] = (1, 2, 2, 3, 4)  # one walk for each; a pair needs few instructions
    pair_mutants: int = 2000  # ample for so few programs
    pair_sharpness: float = 1 / 32  # a soft start, so that Newton steps can move the threshold

    # A Newton step
    new_features: int = 24  # offered beside the program's own; the solve is cubic in them
    feature_noise: tuple[float, float] = (0.3, 1.3)  # so that later steps are offered others
    newton_rows: int = 4096  # enough for a Hessian of that size
    light_curvature: float = 0.2  # of a typical row's; lighter rows matter little and are thinned
    least_curvature: float = 0.3  # of the slope: where the loss is concave, the step still needs some
    least_swing: float = 0.02  # rows whose success the node changes by less are not worth their time
    least_flow: float = 0.1  # nor are those less likely than this to take an edge
    dampings: tuple[float, ...] = (1.0, 3.0)  # a step that fails gets one shorter try
    # Where the largest real weight is put, as a share of the largest integer. Each rounds differently.
    stretches: tuple[float, ...] = (0.15, 0.3, 0.45, 0.6, 0.72, 0.84, 0.95, 1.05, 1.2, 1.4, 1.7)

    # Distillation
    most_score_for_a_teacher: float = 0.997  # above this there is nothing to teach
    hopeless_standard_errors: float = 3  # a teacher so far behind on one fold is not trained on the rest
    least_probability: float = 0.01  # keeps one confident mistake from deciding between teachers
    transfer_rows_per_real_row: int = 12  # more would only repeat the same neighbourhoods
    most_transfer_rows: int = 160_000  # bounds the time
    most_transfer_cells: int = 100_000_000  # bounds the memory
    real_share: float = 0.5  # at most; the rest are synthetic, to fill the space between real rows
    least_transfer_weight: float = 1e-3  # so that rows on the teacher's boundary still count
    neighbours: int = 128  # the nearest of so few is close, but not a copy
    furthest_share: float = 0.5  # of the way to it; beyond lies the neighbour's own half
    jitter: float = 0.1  # standard deviations, to leave the line between the two

    # The teacher's network
    hidden_widths: tuple[int, ...] = (192, 128)  # far larger than any graph, yet quick on one core
    batch_rows: int = 128  # fewer would spend their time in Python
    epochs: int = 40  # more would learn the noise
    batch_range: tuple[int, int] = (60, 2000)  # tiny tables need more epochs, and large ones fewer
    peak_rate: float = 0.008  # high, as the run is short
    rate_ramp: float = 10  # the rate rises this much faster than it falls, while Adam's averages fill
    adam_betas: tuple[float, float] = (0.9, 0.99)  # a short memory, for a short run
    weight_decay: float = 0.3  # a teacher must be smoother than the labels
    input_noise: float = 0.15  # and must hold between real rows

    # The teacher's boosted trees
    boosting_rounds: int = 80  # labelling synthetic rows takes time for each
    tree_leaves: int = 8  # shallow trees overfit small tables less
    tree_ridge: float = 1.0  # tempers leaves with few rows
    boosting_rate_per_root_row: float = 0.0025  # small tables need small steps
    most_boosting_rate: float = 0.25  # larger steps overshoot
    tree_row_range: tuple[int, int] = (100, 50_000)  # fewer fill too few leaves, and more are thinned
    tree_overhead_cells: tuple[int, int] = (300_000, 4000)  # fixed time for a tree, and for each column
    most_cells_per_round: int = 2_000_000  # past this, trees would take longer than the search


DEFAULT_TUNING = Tuning()
