"""What can be measured in a window of samples. This is the one definition of each measure.

The trainer runs these routines as they stand, and emitted code holds a copy or a translation. So they keep to
loops over ranges that are never empty, and to 32-bit integers of which no negative one is shifted or
compared. They never branch on a sample, so a `Sample` or a `Short` may also be a NumPy array with one value
for each of many windows. A `Short` and an `int` fit 16 bits, as does arithmetic on those and on a series,
but for the product of two variables.

`x` and `y` hold `count` samples from 0 to 16,383, and `count` is from 4 to 4,096, so nothing passes 31 bits.
`centre` is the mean of `x`.
"""

from typing import Any

Series = Any
Output = Any
Sample = Any
Short = Any

# Of 32 equal steps round the circle and then a quarter turn more, times 63.
_HALF_TURN = (63, 62, 58, 52, 45, 35, 24, 12, 0, -12, -24, -35, -45, -52, -58, -62)
COSINES = _HALF_TURN + tuple(-each for each in _HALF_TURN) + _HALF_TURN[:8]


def larger(a: Sample, b: Sample) -> Sample:
    return a + (b - a) * (b > a)


def smaller(a: Sample, b: Sample) -> Sample:
    return a + (b - a) * (b < a)


def logarithm(size: Sample) -> Short:
    """About 16 * log2(size) - 48, in 16 even steps for each doubling. Up to 32 it is the size itself."""
    rest: Sample = size
    doublings: Short = 0
    step: int = 16
    for _ in range(5):
        shift: Short = step * (rest >> step > 15)
        rest = rest >> shift
        doublings += shift
        step = step >> 1
    return 16 * doublings + rest


def halve(x: Series, count: int, halves: Output) -> None:
    """The means of `count` pairs of samples. `halves` may be `x` itself."""
    for i in range(count):
        halves[i] = (x[2 * i] + x[2 * i + 1]) >> 1


def mean(x: Series, start: int, stop: int) -> Short:
    total: Sample = 0
    for i in range(start, stop):
        total += x[i]
    return total // (stop - start)


def level(centre: Short) -> Short:
    return centre


def highest(x: Series, count: int) -> Short:
    result: Short = 0
    for i in range(count):
        result = larger(result, x[i])
    return result


def lowest(x: Series, count: int) -> Short:
    result: Short = x[0]
    for i in range(count):
        result = smaller(result, x[i])
    return result


def peak(x: Series, count: int, centre: Short) -> Short:
    return logarithm(highest(x, count) - centre)


def trough(x: Series, count: int, centre: Short) -> Short:
    return logarithm(centre - lowest(x, count))


def spread(x: Series, count: int, centre: Short) -> Short:
    """Of the distances from the mean."""
    total: Sample = 0
    for i in range(count):
        total += abs(x[i] - centre)
    return logarithm(total)


def time_above(x: Series, count: int, centre: Short) -> Short:
    total: Short = 0
    for i in range(count):
        total += x[i] > centre
    return total


def crossings(x: Series, count: int, centre: Short) -> Short:
    total: Short = 0
    for i in range(count - 1):
        total += (x[i] > centre) ^ (x[i + 1] > centre)
    return total


def change(x: Series, count: int) -> Short:
    """Of the steps from one sample to the next."""
    total: Sample = 0
    for i in range(count - 1):
        total += abs(x[i + 1] - x[i])
    return logarithm(total)


def rises(x: Series, count: int) -> Short:
    total: Short = 0
    for i in range(count - 1):
        total += x[i + 1] > x[i]
    return total


def bend(x: Series, count: int) -> Short:
    """Of the second differences."""
    total: Sample = 0
    for i in range(count - 2):
        total += abs(x[i] + x[i + 2] - 2 * x[i + 1])
    return logarithm(total)


def part(x: Series, count: int, centre: Short, number: int) -> Short:
    """How far the mean of one sixteenth, counted from 1, lies above that of the whole."""
    # Sixteen times the count may not fit a 16-bit int.
    wide: Sample = count
    return mean(x, (wide * (number - 1)) >> 4, (wide * number + 15) >> 4) - centre


def agreement(x: Series, y: Series, count: int, centre: Short) -> Short:
    """How often two channels are on the same side of their means."""
    other: Short = mean(y, 0, count)
    total: Short = 0
    for i in range(count):
        total += (x[i] > centre) ^ (y[i] > other)
    return count - total


def lag(x: Series, y: Series, count: int) -> Short:
    """How often x rises while y is above its mean, or falls while it is not: which way the pair turns."""
    other: Short = mean(y, 0, count)
    reach: int = (count >> 5) + 1
    total: Short = 0
    for i in range(reach, count - reach):
        total += (x[i + reach] > x[i - reach]) ^ (y[i] > other)
    return count - 2 * reach - total


def shortness(count: int) -> int:
    """How often a segment of 32 must be halved to fit."""
    return (count < 32) + (count < 16) + (count < 8)


def band(x: Series, count: int, centre: Short, number: int) -> Short:
    """Of `number` waves in 32 samples, over Hann segments that overlap by half, as in Welch's method.

    A shorter series is one segment, whose taper is squeezed to fit 16, 8 or 4 samples and whole waves.
    """
    squeeze: int = shortness(count)
    total: Sample = 0
    for segment in range(larger(count >> 4, 2) - 1):
        middle: int = 16 * segment + (16 >> squeeze)
        late: int = middle + (16 >> squeeze)
        real: Sample = (x[middle] - centre) * (126 - 252 * ((number >> squeeze) & 1)) * 63
        imaginary: Sample = 0
        angle: int = 0
        phase: int = 0
        # The taper and the waves are symmetric about the middle, so samples go in pairs.
        for i in range(16 * segment + 1, middle):
            late = late - 1
            angle += 1 << squeeze
            phase = (phase + number) & 31
            taper: Sample = 63 - COSINES[angle]
            real += taper * (x[i] + x[late] - 2 * centre) * COSINES[phase]
            imaginary += taper * (x[i] - x[late]) * COSINES[phase + 8]
        real = abs(real) >> 10
        imaginary = abs(imaginary) >> 10
        # Within 12% of their hypotenuse.
        total += larger(real, imaginary) + (smaller(real, imaginary) >> 1)
    return logarithm(total)
