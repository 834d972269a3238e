"""What can be measured in a window of samples. This is the one definition of each measure.

The trainer runs these routines as they stand, and emitted code holds a copy or a translation. So they keep to
loops over ranges, and to 32-bit integers of which no negative one is shifted. They never branch on a sample,
so a `Sample` may also be a NumPy array with one value for each of many windows. An `int` may have 16 bits.

`x` and `y` hold `count` samples from 0 to 16,383, and `count` is from 4 to 4,096, so nothing passes 31 bits.
`centre` is the mean of `x`.
"""

from typing import Any

Series = Any
Sample = Any

# Of 32 equal steps round the circle, times 63.
COSINES = (
    *(63, 62, 58, 52, 45, 35, 24, 12, 0, -12, -24, -35, -45, -52, -58, -62),
    *(-63, -62, -58, -52, -45, -35, -24, -12, 0, 12, 24, 35, 45, 52, 58, 62),
)


def larger(a: Sample, b: Sample) -> Sample:
    return a + (b - a) * (b > a)


def smaller(a: Sample, b: Sample) -> Sample:
    return a + (b - a) * (b < a)


def logarithm(size: Sample) -> Sample:
    """About 16 * log2(size) - 48, in 16 even steps for each doubling. Up to 32 it is the size itself."""
    doublings: Sample = 0
    for i in range(5):
        move: Sample = (16 >> i) * (size >> (16 >> i) > 15)
        size = size >> move
        doublings += move
    return 16 * doublings + size


def halve(x: Series, count: int, halves: Series) -> None:
    """The means of `count` pairs of samples. `halves` may be `x` itself."""
    for i in range(count):
        halves[i] = (x[2 * i] + x[2 * i + 1]) >> 1


def mean(x: Series, start: int, stop: int) -> Sample:
    """Rounded down. Long division is smaller than a library's, on a chip with no divider."""
    total: Sample = 0
    for i in range(start, stop):
        total += x[i]
    result: Sample = 0
    trial: Sample = stop - start
    trial = trial << 13
    for _ in range(14):
        fits: Sample = total >= trial
        total -= trial * fits
        result = 2 * result + fits
        trial = trial >> 1
    return result


def level(centre: Sample) -> Sample:
    return centre


def highest(x: Series, count: int) -> Sample:
    result: Sample = 0
    for i in range(count):
        result = larger(result, x[i])
    return result


def lowest(x: Series, count: int) -> Sample:
    result: Sample = x[0]
    for i in range(count):
        result = smaller(result, x[i])
    return result


def peak(x: Series, count: int, centre: Sample) -> Sample:
    return logarithm(highest(x, count) - centre)


def trough(x: Series, count: int, centre: Sample) -> Sample:
    return logarithm(centre - lowest(x, count))


def spread(x: Series, count: int, centre: Sample) -> Sample:
    """Of the distances from the mean."""
    total: Sample = 0
    for i in range(count):
        total += abs(x[i] - centre)
    return logarithm(total)


def time_above(x: Series, count: int, centre: Sample) -> Sample:
    total: Sample = 0
    for i in range(count):
        total += x[i] > centre
    return total


def crossings(x: Series, count: int, centre: Sample) -> Sample:
    total: Sample = 0
    for i in range(count - 1):
        total += (x[i] > centre) != (x[i + 1] > centre)
    return total


def change(x: Series, count: int) -> Sample:
    """Of the steps from one sample to the next."""
    total: Sample = 0
    for i in range(count - 1):
        total += abs(x[i + 1] - x[i])
    return logarithm(total)


def rises(x: Series, count: int) -> Sample:
    total: Sample = 0
    for i in range(count - 1):
        total += x[i + 1] > x[i]
    return total


def bend(x: Series, count: int) -> Sample:
    """Of the second differences."""
    total: Sample = 0
    for i in range(count - 2):
        total += abs(x[i] + x[i + 2] - 2 * x[i + 1])
    return logarithm(total)


def part(x: Series, count: int, centre: Sample, number: int) -> Sample:
    """How far the mean of one sixteenth, counted from 1, lies above that of the whole."""
    # Sixteen times the count may not fit a 16-bit int.
    wide: Sample = count
    return mean(x, (wide * (number - 1)) >> 4, (wide * number + 15) >> 4) - centre


def agreement(x: Series, y: Series, count: int, centre: Sample) -> Sample:
    """How often two channels are on the same side of their means."""
    other: Sample = mean(y, 0, count)
    total: Sample = 0
    for i in range(count):
        total += (x[i] > centre) == (y[i] > other)
    return total


def band(x: Series, count: int, centre: Sample, number: int) -> Sample:
    """Of `number` waves in 32 samples, over Hann segments that overlap by half, as in Welch's method.

    A shorter series is one segment, whose taper is squeezed to fit 16, 8 or 4 samples.
    """
    squeeze: int = (count < 32) + (count < 16) + (count < 8)
    total: Sample = 0
    for segment in range(larger(count >> 4, 2) - 1):
        real: Sample = 0
        imaginary: Sample = 0
        for i in range(32 >> squeeze):
            tapered: Sample = (x[16 * segment + i] - centre) * (63 - COSINES[i << squeeze])
            real += tapered * COSINES[(i * number) & 31]
            imaginary += tapered * COSINES[(i * number + 8) & 31]
        real = abs(real) >> 10
        imaginary = abs(imaginary) >> 10
        # Within 12% of their hypotenuse.
        total += larger(real, imaginary) + (smaller(real, imaginary) >> 1)
    return logarithm(total)
