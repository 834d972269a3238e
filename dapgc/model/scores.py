"""The number format of the class scores behind graded probabilities."""

# A score is a logarithm: this many bits of it lie below one doubling of the odds.
SCORE_BITS = 12
# A term's base is stored in a unit this many bits coarser, so that it fits 16 bits too.
BASE_SHIFT = 4
MAX_TERM = 2**15 - 1
# A margin counts for at most so many steps, of at most 2**MAX_MARGIN_SHIFT each.
MAX_MARGIN_STEPS, MAX_MARGIN_SHIFT = 255, 8
# So that the difference of two scores fits 32 bits.
MAX_SCORE = 2**30 - 1
