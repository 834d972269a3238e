"""Families of tables that can mislead a trainer. Each draws its names, sizes and noise from a seed.

A family returns a function that makes the training rows or, given True, fresh ones.
"""

import numpy as np
import pandas as pd

LEARNS, HONEST, ASKS = {}, {}, {}


def family(group):
    def register(make):
        group[make.__name__] = make
        return make

    return register


def draw(make, seed):
    """The training rows, fresh rows, and the column that a question should name."""
    rng = np.random.default_rng([seed, *make.__name__.encode()])
    rows, slips = int(rng.integers(400, 1500)), rng.uniform(0.005, 0.03)
    noise_columns, labels = int(rng.integers(1, 6)), pick(rng, ["ok", "fault"], [0, 1], ["b", "a"])
    table_of = make(rng, rows)
    frames = []
    for fresh in (False, True):
        truth, columns = table_of(fresh)
        frame = pd.DataFrame(columns)
        weak = 0.3 * truth * (make.__name__ not in LEARNS)
        for index in range(noise_columns * ("copy" not in columns)):
            frame[f"n{index}"] = (rng.normal(size=len(frame)) + weak).round(3)
        flips = rng.random(len(frame)) < slips
        frame["class"] = np.array(labels)[(truth ^ (flips & ("copy" not in columns))).astype(int)]
        frames.append(frame.drop(columns="copy", errors="ignore"))
    return *frames, frames[0].columns[0]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def recordings(rng, count, length):
    """Each row's recording, and its label, which is the same throughout one."""
    recording = np.repeat(np.arange(count), rng.integers(length * 3 // 4, length * 5 // 4, count))
    return recording, recording % 2 == 1


@family(LEARNS)
def narrow_column_among_wide_ones(rng, rows):
    levels, top, others = pick(rng, 2, 3, 6), pick(rng, 256, 4096, 10**5), int(rng.integers(8, 30))

    def table(fresh):
        narrow = rng.integers(levels, size=rows)
        return narrow >= levels // 2, {f"ch{n}": rng.integers(top, size=rows) for n in range(others)} | {
            "k": narrow
        }

    return table


@family(LEARNS)
def values_beyond_or_beside_the_levels_seen(rng, rows):
    levels, step, sign = pick(rng, 3, 4), pick(rng, 1, 50, 1000), pick(rng, 1, -1)

    def table(fresh):
        level = rng.integers(levels * (3 if fresh else 1), size=rows)
        return level >= levels - 1, {
            "level": sign * (level * step + fresh * rng.integers(step // 20 + 1, size=rows))
        }

    return table


@family(LEARNS)
def glitches_and_error_codes(rng, rows):
    mean, spread = pick(rng, (0.002, 0.0004), (21, 2), (-70, 8), (3000, 150))
    code, share = pick(rng, -9999, 2**32 - 1, 3.4e38, -1.7e308), pick(rng, 0.003, 0.02, 0.06)

    def table(fresh):
        reading, broken = rng.normal(mean, spread, rows), rng.random(rows) < share
        return (reading > mean) & ~broken, {"reading": np.where(broken, code, reading)}

    return table


@family(LEARNS)
def long_tail(rng, rows):
    sigma, cut = rng.uniform(1.5, 6), rng.uniform(-0.7, 0.7)

    def table(fresh):
        score = rng.normal(size=rows)
        return score > cut, {"dose": np.exp(sigma * score)}

    return table


@family(LEARNS)
def measurement_under_the_name_of_an_id_or_a_date(rng, rows):
    name = pick(rng, "NO", "Id", "index", "motor_id", "Nr", "units_to_date", "days_since_date", "time")
    low, span = pick(rng, (0, 300), (0, 5000), (-30000, 60000))

    def table(fresh):
        reading = rng.integers(span, size=rows)
        return reading > 0.4 * span, {name: low + reading}

    return table


@family(LEARNS)
def category_that_looks_like_a_time_or_an_id(rng, rows):
    name, values = pick(
        rng,
        ("dilution", ["1:16", "1:32", "1:64", "1:80"]),
        ("grade", ["10-10-10", "5-10-15", "20-20-20", "12-6-18"]),
        ("can_id", [hex(0x100 + 7 * n) for n in range(rows // 12)]),
    )

    def table(fresh):
        which = rng.integers(len(values), size=rows)
        return which % 2 == 1, {name: np.array(values)[which]}

    return table


@family(LEARNS)
def small_difference_of_wide_columns(rng, rows):
    width, gap, offset = pick(rng, (10_000, 3, 0), (40, 0.02, 0.5), (10**6, 200, -70), (0.01, 1e-6, 0))
    others, missing = pick(rng, 0, 1, 9), pick(rng, 0, 0.02)

    def table(fresh):
        level, drop = rng.uniform(-width / 5, width, rows), rng.normal(0, gap, rows)
        values = level + np.array([np.zeros(rows), offset + drop, *rng.normal(0, gap, (others, rows))])
        values[1, rng.random(rows) < missing] = np.nan
        return drop > 0, {f"p{n}": each.round() if gap > 100 else each for n, each in enumerate(values)}

    return table


@family(HONEST)
def copies(rng, rows):
    times, width, whole = int(rng.integers(3, 9)), int(rng.integers(3, 12)), pick(rng, True, False)

    def table(fresh):
        count = 3000 if fresh else 150
        values = rng.integers(50, size=(count, width)) if whole else rng.normal(size=(count, width))
        rows = np.arange(count) if fresh else rng.integers(count, size=count * times)
        return (rng.random(count) < 0.5)[rows], {"copy": 0} | {f"v{n}": values[rows, n] for n in range(width)}

    return table


@family(HONEST)
def rare_class_oversampled(rng, rows):
    rare, width = int(rng.integers(30, 60)), int(rng.integers(4, 10))

    def table(fresh):
        values = rng.normal(size=(2 * rows, width))
        chosen = np.append(np.arange(rows), rows + rng.integers(rows if fresh else rare, size=rows))
        chosen = rng.permutation(chosen)
        return chosen >= rows, {"copy": 0} | {f"v{n}": values[chosen, n] for n in range(width)}

    return table


@family(HONEST)
def recordings_with_a_style_each(rng, rows):
    """In the order of recording or sorted by class, and with or without a column that tells them apart."""
    count, width, by_class = int(rng.integers(40, 70)), int(rng.integers(4, 14)), pick(rng, True, False)
    name = pick(rng, None, None, "Participant", "trial_no", "file")

    def table(fresh):
        recording, truth = recordings(rng, count * (5 if fresh else 1), 30)
        order = np.argsort(truth, kind="stable") if by_class else np.arange(len(truth))
        values = rng.normal(size=(recording.max() + 1, width))[recording] + rng.normal(
            0, 0.3, (len(truth), width)
        )
        columns = {name: [f"p{n // 2 + 1000 * fresh}" for n in recording[order]]} if name else {}
        return truth[order], columns | {f"v{n}": values[order, n] for n in range(width)}

    return table


@family(HONEST)
def shuffled_rows_of_a_few_patients(rng, rows):
    name, width = pick(rng, "patient_id", "SubjectID", "user", "session"), int(rng.integers(4, 10))

    def table(fresh):
        people = 600 if fresh else 80
        person = rng.integers(people, size=rows)
        values = rng.normal(size=(people, width))[person] + rng.normal(0, 0.2, (rows, width))
        return person % 2 == 1, {name: person + 1000 * fresh} | {f"v{n}": values[:, n] for n in range(width)}

    return table


@family(HONEST)
def drift_under_many_recordings(rng, rows):
    count = int(rng.integers(30, 60))

    def table(fresh):
        _, truth = recordings(rng, count * (5 if fresh else 1), 40)
        return truth, {"humidity": np.cumsum(rng.normal(0.02, 0.3, len(truth)))}

    return table


@family(ASKS)
def counter_in_a_file_sorted_by_class(rng, rows):
    name, step = pick(rng, "n", "seq", "odometer", "lot"), pick(rng, 2, 9, 1000, -40)
    return lambda fresh: (
        np.arange(rows) < rows // 3,
        {name: np.cumsum(np.sign(step) * rng.integers(1, abs(step), rows))},
    )


@family(ASKS)
def unnamed_clock_with_a_start_for_each_recording(rng, rows):
    def table(fresh):
        recording, truth = recordings(rng, 6, rows // 6)
        return truth, {"c0": rng.permutation(6)[recording] * 1e5 + np.arange(len(truth)) * 12.5}

    return table


@family(ASKS)
def setting_of_each_recording(rng, rows):
    name, as_text = pick(rng, "batch", "battery_v", "file"), pick(rng, True, False)

    def table(fresh):
        recording, truth = recordings(rng, 8, rows // 8)
        return truth, {name: [f"f{n}.wav" for n in recording] if as_text else rng.normal(size=8)[recording]}

    return table


@family(ASKS)
def slow_drift_across_two_recordings(rng, rows):
    trend = pick(rng, 0.03, -0.05)
    return lambda fresh: (np.arange(rows) < rows // 2, {"kPa": np.cumsum(rng.normal(trend, 0.1, rows))})


@family(ASKS)
def label_spelled_again(rng, rows):
    spell = pick(
        rng,
        lambda truth: truth * 7 - 1,
        lambda truth: np.where(truth, "bad", "good"),
        lambda truth: np.where(truth, rng.choice(["dos", "worm", "scan"], rows), "normal"),
        lambda truth: np.where(truth, rng.random(rows), np.nan),
    )

    def table(fresh):
        truth = rng.random(rows) < 0.4
        return truth, {"outcome": spell(truth), "copy": 0, "v": rng.normal(size=rows)}

    return table
