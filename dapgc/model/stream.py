"""How a model's columns are made from a stream: which samples it takes, and what it measures in a window."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from dapgc.limits import MAX_CHANNELS, MAX_WINDOW
from dapgc.model.breaks import Breaks
from dapgc.model.features import FeatureArithmetic
from dapgc.model.measures import FEWEST_SAMPLES, KINDS, PAIRED, PARTS, Measure, band_numbers
from dapgc.model.ops import Interval, Truth, Value
from dapgc.model.schema import EXACT_IN_FLOAT, Kind, Slot

MAX_SAMPLE = 2**14 - 1
# With room for a sample on top, so that every measure is exact in a float32.
MAX_ORIGIN = EXACT_IN_FLOAT // 2


class Channel(Struct, frozen=True, forbid_unknown_fields=True):
    """A slot's integers from `low` on, times `2**gain`, as samples from 0 to MAX_SAMPLE.

    A missing value repeats the sample before it, and the first repeats `rest`. In training the integers ran
    from `least` to `most`.
    """

    slot: int
    low: int
    gain: int
    rest: int
    least: int
    most: int

    @property
    def high(self) -> int:
        return self.low + (MAX_SAMPLE >> self.gain if self.gain >= 0 else MAX_SAMPLE << -self.gain)

    @property
    def origin(self) -> int:
        return self.low << self.gain if self.gain >= 0 else self.low >> -self.gain

    @property
    def slots(self) -> tuple[int, ...]:
        return (self.slot,)

    @property
    def domain(self) -> Interval:
        return self.least, self.most

    def sample(self, math: FeatureArithmetic[Value, Truth], integer: Value) -> Value:
        """Of an integer that is not missing. Any that float32 would round lie beyond the clamp."""
        clamped = math.clamp(integer, self.low, self.high)
        return math.rescale(clamped, self.low, 1 << max(self.gain, 0), max(-self.gain, 0))


class Stream(Struct, frozen=True, forbid_unknown_fields=True):
    """A sample has `slots`. After `window` of them, and then every `hop`, each measure fills a slot.

    Measures are in order of channel and then of scale, so each halved series is made once.
    """

    slots: tuple[Slot, ...]
    window: int
    hop: int
    channels: tuple[Channel, ...]
    measures: tuple[Measure, ...]
    breaks: Breaks

    def unit(self, measure: Measure) -> tuple[int, int]:
        """A slot's integer is the routine's result plus the first, and its unit is 2 to the second."""
        channel = self.channels[measure.channel]
        return measure.unit(
            self.window, channel.origin, (self.slots[channel.slot].exponent or 0) - channel.gain
        )

    def columns(self) -> tuple[Slot, ...]:
        """The slots of the model."""
        names = [self.slots[channel.slot].name for channel in self.channels]
        return tuple(
            Slot(each.describe(names), Kind.NUMBER, exponent=self.unit(each)[1]) for each in self.measures
        )

    def with_only(self, slots: Sequence[int]) -> "Stream":
        """These measures, and the channels that they read, numbered afresh."""
        measures = [self.measures[slot] for slot in slots]
        ranks = {old: new for new, old in enumerate(sorted({c for each in measures for c in each.channels}))}
        moved = (
            replace(m, channel=ranks[m.channel], number=ranks[m.number] if len(m.channels) > 1 else m.number)
            for m in measures
        )
        return replace(self, channels=tuple(self.channels[old] for old in ranks), measures=tuple(moved))

    def is_valid(self) -> bool:
        return (
            FEWEST_SAMPLES <= self.window <= MAX_WINDOW
            and 1 <= self.hop <= MAX_WINDOW
            and len(self.channels) <= MAX_CHANNELS
            and all(map(self._is_valid_channel, self.channels))
            and all(map(self._is_valid_measure, self.measures))
            and sorted(self.measures, key=lambda each: (each.channel, each.scale)) == list(self.measures)
        )

    def _is_valid_channel(self, channel: Channel) -> bool:
        return (
            0 <= channel.slot < len(self.slots)
            and self.slots[channel.slot].kind is Kind.NUMBER
            and abs(channel.gain) < MAX_SAMPLE.bit_length()
            and max(-channel.low, channel.high) < EXACT_IN_FLOAT
            and abs(channel.origin) <= MAX_ORIGIN
            and 0 <= channel.rest <= MAX_SAMPLE
            and -(2**31) < channel.least <= channel.most < 2**31
        )

    def _is_valid_measure(self, measure: Measure) -> bool:
        count = self.window >> measure.scale if measure.scale >= 0 else 0
        if measure.kind not in KINDS or count < FEWEST_SAMPLES:
            return False
        numbers = {"part": range(1, PARTS + 1), "band": band_numbers(count)}
        numbers |= dict.fromkeys(PAIRED, range(measure.channel + 1, len(self.channels) * (not measure.scale)))
        return 0 <= measure.channel < len(self.channels) and measure.number in numbers.get(
            measure.kind, range(1)
        )
