"""Every tunable constant of the default search. Sizes of tiles and jobs stand where they are used."""

import math
from dataclasses import dataclass, replace

# Where the largest real weight is put, as a share of the largest integer. One for each lane of a vector.
_STRETCHES = 0.15, 0.22, 0.3, 0.38, 0.46, 0.54, 0.62, 0.7, 0.78, 0.86, 0.94, 1.02, 1.12, 1.25, 1.45, 1.7


@dataclass(frozen=True)
class Tuning:
    # The sweep over byte budgets
    first_bytes_per_class: int = 8  # about one short node for each
    # With no limit, a byte for each row within this range. More would mostly take long to find.
    top_bytes_range: tuple[int, int] = (400, 4096)
    top_bytes_per_class: int = 16  # or these, if that is more
    budget_growth: float = 2  # finer steps cost time, and coarser ones skip good sizes
    first_growth: float = 1.4  # less for a sweep's first step, which also adapts to new rows
    fewest_bytes_to_judge: int = 100  # smaller graphs say nothing about larger ones
    optimism: float = 0.8  # each doubling gains about this share of what the last did
    share_of_gap: float = 0.27  # a doubling closes about this much of the gap to the teacher
    least_gap: float = 0.1  # a model so near the teacher is not worth a rival of its size
    least_gain_on_labels: float = 0.2  # in the logarithm of the loss; with less, a teacher is called for
    overfit_lead: float = 0.01  # labels alone serve until fitted rows lead held-out ones by this
    overfit_share: float = 0.15  # and by this share of the error, as noisy labels give wider gaps
    stuck_standard_errors: float = 2  # a graph so far behind those that were scored is not what they promise

    # The choice, by the logarithm of the Brier loss
    charge_per_doubling: float = 0.013  # twice the bytes must save this share of the loss
    free_bytes: int = 64  # so that the first few doublings cost little
    charge_share_under_a_limit: float = 0.1  # the user has granted those bytes
    tied_standard_errors: float = 1.5  # a smaller difference in held-out loss is noise
    negligible_loss: float = 0.004  # added to every loss, so that bytes are not spent on the last few rows
    rows_per_doubling: float = 4  # so many held-out rows' share of the loss can be luck
    teacher_share_of_score: float = 0.75  # more would hide where a graph beats its teacher
    confidence_ridge: float = 10  # few held-out rows move the factor on the logits only a little from 1
    operating_standard_errors: float = 0.5  # a margin, so that an aim holds more often than not
    least_operating_share: float = 0.5  # of an average class's weight, so that the class gets a rule
    most_operating_weight: float = 100  # beyond this, the other classes would hardly be fitted

    # The rows and the ridge for one budget
    rows_per_byte: int = 20  # a small graph needs few rows
    fewest_rows: int = 2048  # fewer would save little time
    refining_rows_share: float = 1.5  # only the chosen size is refined, so it can have more
    fewest_refining_rows: int = 16_000  # a small table's graph gains most from these
    fewest_errors: int = 200  # a sample must show enough mistakes to learn from
    most_team_cells: int = 8_000_000  # bids times rows, which bounds the memory
    ridge: float = 2.5e-6  # widens each node's margin
    ridge_growth: float = 1.5  # a power of the column count: each column is one more way to fit noise
    clean_error: float = 0.02  # below this the labels count as clean, and the ridge shrinks in step
    least_ridge_share: float = 0.01  # rows that separate still need some margin

    # Rounds of moves
    growing_rounds: int = 3  # the price needs a few to find each budget
    refining_rounds: int = 9  # only the chosen size gets these, so they can be many
    linear_rounds: int = 4  # one node or team converges in a few Newton steps
    growing_convexity: float = 30.0  # near the log loss, which ranks rows and leaves wrong ones a gradient
    pruning_convexity: float = 10.0  # nearer the error rate
    deciding_convexity: float = 2.0  # in its place, under a limit or for an alarm
    linear_convexity: float = 50.0  # nearly logistic regression
    hardness: float = 2.5  # others' gates are sharper than a node's own, or nodes would learn to be averaged
    refits_per_round: int = 2  # a second Newton step lets neighbours adapt to the first
    refit_batches: int = 2  # nodes that move together overshoot, but each batch routes all rows again
    least_rewiring_bytes: float = 0.3  # a redirected edge must save this many bytes' worth, or it is noise
    rows_to_rewire: int = 800  # for each edge; a busy one is plainly right or wrong
    fewest_taught_rows: int = 2  # a way that fewer real rows take is the teacher's guess
    fewest_classes_for_a_tree: int = 3  # grown node by node, many classes would form one long chain
    class_tree_steps: int = 8  # of Newton's method; these nodes are fitted only once from nothing
    class_tree_evenness: float = 2.0  # a power: even halves keep paths short, wide gaps keep nodes simple
    path_share: float = 0.75  # of an even share of the instruction limit, to leave room for later nodes

    # The price of a byte
    first_price: float = 0.003  # of a constant model's loss, so that it scales with the table
    lowest_price: float = 0.001  # below this, bytes buy only noise
    price_power: float = 3  # of size over budget, while the graph is too small
    price_steps: tuple[float, float] = (0.35, 1.6)  # a round's extremes; a steep rise would prune good nodes
    pruning_steps: tuple[float, float] = (1.2, 2)  # the same while pruning, where it must always rise
    dearest_bypass: float = 3  # times the price; a node worth more stays, and weights go instead
    saturated_share: float = 0.5  # filling less of a budget at the lowest price, the rows need no more

    # The price of a step's time
    time_charge_per_doubling: float = 0.005  # twice the steps for a row must save this share of the loss
    free_steps: int = 16  # scaling the inputs and the call take about so long anyway
    steps_per_vertex: float = 1.5  # a comparison and a jump
    least_time_saving: float = 0.001  # rows whose time a node changes by less loss are not worth fitting
    short_cut_share: float = 0.3  # of an edge's rows, which a new node may send on by a quicker way
    time_price_steps: tuple[float, float] = (0.7, 1.7)  # a round's extremes, under a limit on the mean
    time_price_power: float = 2  # of the mean over its limit

    # Estimated bytes
    node_bytes: float = 4.0  # a threshold and two edges
    first_use_bytes: tuple[float, float] = (1.0, 7.0)  # to define an equality test, and a window
    packed_step_bytes: float = 0.1  # a packed run is half a byte a feature, so its steps cost only time
    fewest_packed_features: int = 16  # a young graph will come to read more than it does
    max_weights: tuple[int, int] = (7, 3)  # light ones leave more of a step's byte for the gap to its feature
    most_features_for_heavy_weights: int = 200  # past this, gaps are long

    # Growing
    fewest_tries: int = 3  # new nodes fitted in a round, as the first choice of edge often fails
    tries_per_node: float = 0.15  # so that weak nodes are replaced even at a steady size
    most_growth: float = 0.45  # further tries per node while under budget; more would mend the same rows
    share_of_cost: float = 0.35  # all that a new node must cover, since it gains once its neighbours adapt
    forced_share: float = 0.6  # of the room in the budget, for nodes that do not cover even that
    traffic_penalty: float = 2.5  # favours edges that few rows take, which keeps paths short
    site_noise: float = 0.3  # so that an edge that failed is not tried for ever
    rows_to_pick_sites: int = 150  # for each edge; ranking them needs no more
    first_steps: int = 4  # of Newton's method, before a new node is judged
    most_features_for_stumps: int = 200  # past this, a histogram for each costs more than it finds
    most_taught_classes_for_stumps: int = 4  # among more, a teacher's boundaries are seldom plain
    stump_rows: int = 1000  # on each side; a Newton step then places the threshold
    stump_softnesses: tuple[float, ...] = (0.00125, 0.006, 0.03)  # of the range: a sharp edge, or a slope
    range_softness: float = 0.003  # the like, for the two ends of a range
    gap_softness: float = 1 / 16  # of the gap between the codes on either side, if that is more

    # Giving a node a twin
    twins_per_node: float = 0.1  # tries in a round
    twins_per_growth: float = 0.3  # and more while under budget
    twin_rows: int = 3000  # enough for a score test
    twin_share_of_cost: float = 0.5  # as for a new node
    switch_sharpness: float = 40  # over its feature's range; the twins must see different rows

    # Teams
    fewest_bids: int = 3  # two are a node
    discriminant_rows: int = 4000  # enough for a start
    discriminant_ridge: float = 0.03  # of a typical variance; rare features would get huge weights
    least_bidder_share: float = 0.02  # of an even share of the rows; rarer classes would not pay for a bid
    unclipped_share: float = 0.99  # of the weights; the largest would coarsen all the others
    team_sharpening: float = 1.4  # a step in the search for the best sharpness
    least_bid_share: float = 1e-4  # rows that a bid is less likely to win are not worth their time
    team_sites: int = 6  # busy edges that are weighed for a new team
    new_team_refits: int = 2  # before it is judged
    team_margin: float = 0.25  # of its cost, since it is harder to improve than what it replaces

    # Choosing columns under a limit
    column_rows: tuple[int, int] = (1024, 2048)  # that are judged, and that vote; time is their product
    column_widths: tuple[float, ...] = (0.3, 1.0)  # of a column's kernel, in its standard deviations
    column_prior_votes: float = 0.5  # shared as the classes are, against the nearest row's 1
    width_step: float = 1.3  # by which all the chosen widths may change together
    columns_to_try_again: int = 16  # the best of last time; the rest seldom overtake them
    column_exchanges: int = 24  # one by one, columns often end in a set that no single exchange improves
    column_finalists: int = 10  # sets whose order on one sample is mostly luck
    final_column_votes: int = 6  # samples on which they meet
    most_columns_to_exchange: int = 12  # among more, no one column matters much

    # Choosing the measures of a window
    most_measures: int = 64  # more add nothing, and make a team's weights coarse
    ample_separation: float = 10  # in deviations, of every two classes; further measures would not pay
    measure_rows: int = 6000  # enough for their covariances
    measure_ridge: float = 0.05  # of a variance; measures that go together would seem to say much
    crowding_ridge: float = 0.2  # more for each measure to a window, since few windows correlate by chance
    most_class_pairs: int = 600  # the nearest, which have the errors
    instructions_per_byte: float = 250  # about where the charges on time and on bytes agree
    ram_per_byte: float = 16  # a chip has less of it, but a channel's buffer serves all its measures
    measures_to_judge_channels: int = 12  # the first few show what a channel adds
    graph_share_of_path: float = 0.03  # of a limit on instructions; the passes over a window take the rest

    # The pair screen
    screen_rows: int = 2048  # its matrix product grows with these
    screen_features: int = 4096  # and with the square of these
    most_features_to_screen_again: int = 512  # wider tables pay for it only once
    pair_sharpness: float = 10  # over a feature's range; soft, so that Newton steps can move the threshold

    # A Newton step
    new_features: int = 16  # offered beside the program's own; the solve is cubic in them
    newton_rows: int = 2500  # enough for a Hessian of that size
    light_curvature: float = 0.2  # of a typical row's; lighter rows matter little and are thinned
    least_curvature: float = 0.15  # of the slope: where the loss is concave, the step still needs some
    least_swing: float = 0.01  # rows whose success the node changes by less are not worth their time
    least_flow: float = 0.15  # nor are those less likely than this to take an edge
    retry_damping: float = 3.0  # a step that fails gets one shorter try
    stretches: tuple[float, ...] = _STRETCHES  # each rounds differently

    # Gradings
    graded_logits: float = 10  # a wider margin says nothing more
    rivals_per_edge: int = 8  # classes that it grades beside its own; each takes flash
    least_rival_weight: float = 0.3  # in rows; a class that is missed less often needs no term
    prior_bidder_lead: float = 3  # in logits, of a team's winner over the classes that do not bid
    grading_ridge: float = 0.3  # keeps an edge that few rows take from certainty
    slope_spread: float = 8  # a slope may be so many times a base
    grading_sweeps: tuple[int, int] = (6, 20)  # to compare graphs, and for the finished one
    fewest_grading_rows: int = 2048  # fewer would save little time
    grading_rows_per_program: int = 80  # a rare edge must still see some
    most_grading_rows: int = 16_384  # bounds the time

    # Distillation
    least_loss_for_a_teacher: float = 0.003  # below this there is nothing to teach
    teacher_slack: float = 0.02  # the graphs to beat were picked on the same rows, which flatters them
    stacking_ridge: float = 1.0  # few held-out rows leave the members equal
    least_member_share: float = 0.05  # a lighter member is not worth its time
    transfer_rows_per_real_row: int = 150  # more would only repeat the same neighbourhoods
    most_transfer_rows: int = 160_000  # bounds the time
    most_transfer_cells: int = 100_000_000  # bounds the memory
    real_share: float = 0.5  # at most; the rest are synthetic, to fill the space between real rows
    doubt_share: float = 0.75  # of the second class's probability; all ranks best, and none decides best
    deciding_doubt_share: float = 0.375  # in its place, under a limit or for an alarm
    neighbours: int = 16  # the nearest of so few is alike, but often of another class
    furthest_share: float = 0.5  # of the way to it; beyond lies the neighbour's own half
    jitter: float = 0.5  # standard deviations, to leave the line between the two
    drift: float = 1.2  # of the difference of two rows of its class, which varies as real rows do
    rows_for_full_jitter: int = 500  # more rows lie closer together
    jitter_decay: float = 0.35  # by this power
    columns_for_half_jitter: float = 12  # so do rows of few columns

    # The teacher's ridge regressions
    most_rows_for_a_kernel: int = 5000  # with more, a network alone is as good
    kernel_centres: int = 700  # the solve is cubic in them
    kernel_ridge: float = 0.08  # nearly an interpolation, which this kernel bears
    kernel_relevance: float = 0.25  # a power of the variance that a feature explains
    most_features_for_a_linear_ridge: int = 700  # its solve is cubic in them
    linear_ridge: float = 0.3  # only to steady features that go together

    # The teacher's network
    hidden_widths: tuple[tuple[int, ...], ...] = ((256, 128), (128, 96))  # far larger than any graph
    most_features_for_a_wide_network: int = 100  # past this, the first layer would take all the time
    batch_rows: int = 256  # a multiple of 8; with fewer, updating the weights would take the most time
    first_cycle_batches: int = 80  # enough for a noisy table
    most_cycles: int = 4  # bounds the time
    cycles_spared_by_a_kernel: int = 3  # beside one, the network need only sharpen its boundaries
    least_cycle_gain: float = 0.003  # in Brier loss; a graph could not follow less
    peak_rate: float = 0.028  # high, as a cycle is short
    rate_ramp: float = 10  # the rate rises this much faster than it falls, while Adam's averages fill
    adam_betas: tuple[float, float] = (0.9, 0.99)  # a short memory, for a short run
    weight_decay: float = 2.0  # over a cycle; a teacher must be smoother than the labels
    input_noise: float = 0.15  # and must hold between real rows

    # The teacher's boosted trees
    most_columns_for_trees: int = 128  # each tree sees only 16
    boosting_rounds: int = 120  # labelling synthetic rows takes time for each
    rows_per_tree_leaf: int = 40  # shallow trees overfit small tables less
    tree_depths: tuple[int, int] = (3, 5)  # fewer levels see no interaction, and more take too long
    tree_ridge: float = 1.0  # tempers leaves with few rows
    tree_column_share: float = 0.6  # trees that differ make a smoother sum
    tree_row_share: float = 0.8  # likewise
    boosting_rate_per_root_row: float = 0.0012  # small tables need small steps
    most_boosting_rate: float = 0.06  # larger steps overshoot
    most_tree_rows: int = 50_000  # bounds the time
    tree_bins: tuple[int, int] = (32, 96)  # coarse ones overfit less
    rows_for_fine_bins: int = 3000  # with so many, narrow ranges can be told apart

    def _for_deciding(self) -> "Tuning":
        """Where the class matters more than the ranking, the loss ends near the error rate."""
        return replace(self, pruning_convexity=self.deciding_convexity, doubt_share=self.deciding_doubt_share)

    def for_an_alarm(self) -> "Tuning":
        """Most of what a larger graph gains in score is ranking, which a fixed point does not use."""
        return replace(
            self._for_deciding(),
            hardness=self.hardness * 2,
            charge_per_doubling=self.charge_per_doubling * 2.7,
        )

    def under_a_limit(self, size: int) -> "Tuning":
        """A limit asks for the most accurate model, so it gets more work.

        A graph of a larger `size` needs more rounds to settle, but past 4 KB they would take minutes.
        """
        rounds = min(max(math.log2(size / 64), 2), 4, max(16_384 / size, 1))
        return replace(
            self._for_deciding(),
            growing_rounds=self.growing_rounds * 4 // 3,
            refining_rounds=round(self.refining_rounds * rounds),
            first_cycle_batches=self.first_cycle_batches * 2,
            cycles_spared_by_a_kernel=1,
            refining_rows_share=self.refining_rows_share * 5 / 3,
            most_rows_for_a_kernel=self.most_rows_for_a_kernel * 2,
            kernel_centres=self.kernel_centres * 3,
        )

    def for_windows(self, has_a_limit: bool) -> "Tuning":
        """New recordings differ from fitted ones by more than a network or a limit's extra work gains."""
        tuning = self._for_deciding() if has_a_limit else self
        return replace(tuning, most_rows_for_a_kernel=self.most_rows_for_a_kernel * 2)

    def under_a_time_limit(self) -> "Tuning":
        """Twins trade bytes for time. The price of time holds a graph back even where bytes are free."""
        return replace(self, twins_per_growth=1.0, twin_share_of_cost=0.1, saturated_share=0.0)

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
            most_transfer_rows=round(self.most_transfer_rows * min(rows, 4)),
            most_transfer_cells=round(self.most_transfer_cells * min(rows, 3)),
            kernel_centres=round(self.kernel_centres * min(rows, 2.5)),
            most_cycles=self.most_cycles + effort.bit_length() // 2,
            least_cycle_gain=self.least_cycle_gain / effort,
        )


DEFAULT_TUNING = Tuning()
