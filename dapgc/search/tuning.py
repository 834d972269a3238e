"""Every tunable constant of the default search. Sizes of tiles and jobs stand where they are used."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Tuning:
    # The sweep over byte budgets
    first_bytes_per_class: int = 8  # about one short node for each
    top_bytes_without_a_limit: int = 16_384  # half the flash of a small chip
    budget_growth: float = 2  # finer steps cost time, and coarser ones skip good sizes
    first_growth: float = 1.4  # only the user's limit is hard, so nodes just past a budget stay
    fewest_bytes_to_judge: int = 100  # smaller graphs say nothing about larger ones
    overfit_lead: float = 0.01  # labels alone serve until fitted rows lead held-out ones by this
    overfit_share: float = 0.15  # and by this share of the error, as noisy labels give wider gaps
    stuck_standard_errors: float = 2  # a graph so far behind those that were scored is not what they promise

    # The rows and the ridge for one budget
    rows_per_byte: int = 20  # a small graph needs few rows
    fewest_rows: int = 2048  # fewer would save little time
    fewest_errors: int = 200  # a sample must show enough mistakes to learn from
    ridge: float = 2.5e-6  # widens each node's margin
    ridge_growth: float = 1.5  # a power of the column count: each column is one more way to fit noise
    clean_error: float = 0.02  # below this the labels count as clean, and the ridge shrinks in step
    least_ridge_share: float = 0.01  # rows that separate still need some margin

    # Rounds of moves
    growing_rounds: int = 3  # the price needs a few to find each budget
    refining_rows_share: float = 1.5
    fewest_refining_rows: int = 16_000
    refining_rounds: int = 10  # only the chosen size gets these, so they can be many
    last_prunings: int = 2  # each refits too, and the most accurate is kept
    growing_convexity: float = 30.0  # near the logistic loss, so wrong rows still have a gradient
    pruning_convexity: float = 10.0  # near the error rate, which is what is scored
    refits_per_round: int = 2  # a second Newton step lets neighbours adapt to the first
    refit_batches: int = 2  # nodes that move together overshoot, but each batch routes all rows again
    least_rewiring_bytes: float = 0.3  # a redirected edge must save this many bytes' worth, or it is noise
    fewest_classes_for_a_tree: int = 3  # grown node by node, many classes would form one long chain
    class_tree_evenness: float = 2.0  # a power: even halves keep paths short, wide gaps keep nodes simple
    path_share: float = 0.75  # of an even share of the instruction limit, to leave room for later nodes

    # The price of a byte
    first_price: float = 0.003  # of a constant model's loss, so that it scales with the table
    lowest_price: float = 0.001  # below this, bytes buy only noise
    price_power: float = 3  # of size over budget, and of its trend, since size lags
    price_steps: tuple[float, float] = (0.35, 1.6)  # a round's extremes; a steep rise would prune good nodes
    pruning_steps: tuple[float, float] = (1.2, 2)  # the same while pruning, where it must always rise
    saturated_share: float = 0.5  # filling less of a budget at the lowest price, the rows need no more

    # Estimated bytes
    node_bytes: float = 4.0  # a threshold and two edges
    first_use_bytes: tuple[float, float] = (1.0, 7.0)  # to define an equality test, and a window
    packed_step_bytes: float = 0.1  # a packed run is half a byte a feature, so its steps cost only time
    fewest_packed_features: int = 16  # a young graph will come to read more than it does
    packing_noise: float = 0.65  # programs near break-even try both kinds of storage
    max_weights: tuple[int, int] = (7, 3)  # light ones leave more of a step's byte for the gap to its feature
    most_features_for_heavy_weights: int = 200  # past this, gaps are long

    # Growing
    fewest_tries: int = 3  # new nodes fitted in a round, as the first choice of edge often fails
    tries_per_node: float = 0.15  # so that weak nodes are replaced even at a steady size
    most_growth: float = 0.4  # further tries per node while under budget; more would mend the same rows
    well_filled: float = 0.6  # forced nodes crowd a tight budget, so they stop at this share of it
    share_of_cost: float = 0.35  # all that a new node must cover, since it gains once its neighbours adapt
    traffic_penalty: float = 1.0  # favours edges that few rows take, which keeps paths short
    site_noise: float = 0.3  # so that an edge that failed is not tried for ever
    rows_to_pick_sites: int = 400
    rows_to_rewire: int = 1000
    balances: tuple[float, ...] = (1.0, 0.5, 0.0)  # by step; uneven sides give a constant
    most_features_for_stumps: int = 200  # past this, a histogram for each costs more than it finds
    stump_softnesses: tuple[float, ...] = (0.00125, 0.006, 0.03)  # of the range: a sharp edge, or a slope
    gap_softness: float = 1 / 16
    stump_rows: int = 1000

    # The pair screen
    screen_rows: int = 2048  # its matrix product grows with these
    screen_features: int = 4096  # and with the square of these
    most_features_to_screen_again: int = 512  # wider tables pay for it only once
    pair_sharpness: float = 10

    # A Newton step
    new_features: int = 16  # offered beside the program's own; the solve is cubic in them
    feature_noise: float = 0.75  # so that later steps are offered others
    newton_rows: int = 2500  # enough for a Hessian of that size
    light_curvature: float = 0.2  # of a typical row's; lighter rows matter little and are thinned
    least_curvature: float = 0.15  # of the slope: where the loss is concave, the step still needs some
    least_swing: float = 0.01  # rows whose success the node changes by less are not worth their time
    least_flow: float = 0.1  # nor are those less likely than this to take an edge
    retry_damping: float = 3.0  # a step that fails gets one shorter try
    # Where the largest real weight is put, as a share of the largest integer. Each rounds differently.
    stretches: tuple[float, ...] = (
        0.15,
        0.22,
        0.3,
        0.38,
        0.46,
        0.54,
        0.62,
        0.7,
        0.78,
        0.86,
        0.94,
        1.02,
        1.12,
        1.25,
        1.45,
        1.7,
    )

    # Choosing
    charge_per_doubling: float = 0.008
    charged_bytes: float = 20_000
    charge_share_under_a_limit: float = 0.1
    free_bytes: int = 64
    negligible_rows: float = 2
    confidence_ridge: float = 10
    teacher_share_of_score: float = 0.6
    least_gain_on_labels: float = 0.2
    linear_convexity: float = 50.0
    least_share_of_room: float = 0.15
    operating_standard_errors: float = 0.5
    most_operating_weight: float = 100
    fewest_taught_rows: int = 2
    fewest_near_rows: float = 4
    most_team_cells: int = 8_000_000
    optimism: float = 0.8
    tied_standard_errors: float = 1.5
    hardness: float = 1.5
    drift: float = 0.9
    dearest_bypass: float = 3
    turnover: float = 0.08
    team_margin: float = 0.25
    team_sites: int = 4
    fewest_bids: int = 3
    new_team_refits: int = 2
    twins_per_room: float = 0.3

    # Gradings
    graded_logits: float = 10
    rivals_per_edge: int = 8
    least_rival_weight: float = 0.3
    prior_bidder_lead: float = 3
    grading_ridge: float = 0.3
    slope_spread: float = 8
    grading_sweeps: int = 8
    fewest_grading_rows: int = 2048
    grading_rows_per_program: int = 200
    most_grading_rows: int = 16384

    # Distillation
    least_loss_for_a_teacher: float = 0.003  # below this there is nothing to teach
    teacher_slack: float = 0.02
    teacher_ridge_share: float = 2
    stacking_ridge: float = 1.0
    least_member_share: float = 0.05
    transfer_rows_per_real_row: int = 150  # more would only repeat the same neighbourhoods
    most_transfer_rows: int = 160_000  # bounds the time
    most_transfer_cells: int = 100_000_000  # bounds the memory
    real_share: float = 0.5  # at most; the rest are synthetic, to fill the space between real rows
    label_share: float = 0.3
    doubt_share: float = 0.75
    neighbours: int = 16  # the nearest of so few is close, but not a copy
    furthest_share: float = 0.5  # of the way to it; beyond lies the neighbour's own half
    jitter: float = 0.35  # standard deviations, to leave the line between the two
    rows_for_full_jitter: int = 500
    jitter_decay: float = 0.35
    swaps_per_jitter: float = 0.5

    # The teacher's ridge regressions
    most_rows_for_a_kernel: int = 5000
    kernel_centres: int = 700
    kernel_ridge: float = 0.08
    kernel_relevance: float = 0.25
    linear_ridge: float = 0.3

    # The teacher's network
    hidden_widths: tuple[tuple[int, ...], ...] = (
        (256, 128),
        (128, 96),
    )  # far larger than any graph, yet quick on one core
    most_features_for_a_wide_network: int = 100
    batch_rows: int = 128  # fewer would spend their time in Python
    first_cycle_batches: int = 160
    most_cycles: int = 4
    least_cycle_gain: float = 0.003
    peak_rate: float = 0.02  # high, as the run is short
    rate_ramp: float = 10  # the rate rises this much faster than it falls, while Adam's averages fill
    adam_betas: tuple[float, float] = (0.9, 0.99)  # a short memory, for a short run
    weight_decay: float = 2.0  # a teacher must be smoother than the labels
    input_noise: float = 0.1  # and must hold between real rows

    # The teacher's boosted trees
    most_columns_for_trees: int = 128
    boosting_rounds: int = 150
    rows_per_tree_leaf: int = 40
    tree_depths: tuple[int, int] = (3, 6)
    tree_ridge: float = 1.0
    tree_column_share: float = 0.6
    tree_row_share: float = 0.6
    boosting_rate_per_root_row: float = 0.001
    most_boosting_rate: float = 0.1
    most_tree_rows: int = 50_000
    category_prior: float = 1.0
    tree_bins: tuple[int, int] = (32, 96)
    rows_for_fine_bins: int = 3000

    twins_per_node: float = 0.1
    split_rows: int = 3000
    split_sharpness: float = 40
    split_share: float = 0.5
    linear_rounds: int = 4
    # Teams
    discriminant_rows: int = 4000
    discriminant_ridge: float = 0.03
    least_bidder_share: float = 0.02
    unclipped_share: float = 0.99
    team_sharpening: float = 1.4
    least_bid_share: float = 1e-4

    def with_effort(self, effort: int) -> "Tuning":
        """For about `effort` times the time: more rounds, on more rows, from a teacher that trains longer."""
        rounds, rows = effort**0.6, effort**0.4
        return replace(
            self,
            growing_rounds=round(self.growing_rounds * rounds),
            refining_rounds=round(self.refining_rounds * rounds),
            rows_per_byte=round(self.rows_per_byte * rows),
            fewest_rows=round(self.fewest_rows * rows),
            fewest_refining_rows=round(self.fewest_refining_rows * rows),
            transfer_rows_per_real_row=round(self.transfer_rows_per_real_row * rows),
            most_transfer_rows=min(round(self.most_transfer_rows * rows), 4 * self.most_transfer_rows),
            most_cycles=self.most_cycles + effort.bit_length() // 2,
            least_cycle_gain=self.least_cycle_gain / effort,
        )


DEFAULT_TUNING = Tuning()
