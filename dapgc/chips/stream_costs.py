"""What a stream's entry points cost together, from taking samples to the class."""

from typing import NamedTuple

from dapgc.chips.firmware import Firmware
from dapgc.model.stream import Stream


class WindowBound(NamedTuple):
    """For every input: of the pushes of one hop, and of the last of them, which ends a window."""

    window: int
    push: int


def stream_footprint(firmware: Firmware, prefix: str, suffix: str) -> tuple[int, int]:
    """Flash and static RAM, without the state."""
    return firmware.footprint(f"{prefix}_push{suffix}", f"{prefix}_reset")


def window_bound(firmware: Firmware, entry: str, stream: Stream) -> WindowBound:
    """The state starts with the next sample's place, which alone decides what kind of push this is.

    A push branches on the place only by its sign and by whether it ends a window, so one of each kind serves.
    """

    def bound(place: int) -> int:
        # Where an int has two bytes, the two after it are never read.
        return firmware.worst_case(entry, (dict(enumerate(place.to_bytes(4, "little", signed=True))), {}))

    between, last = max(stream.hop - stream.window, 0), bound(stream.window - 1)
    within = stream.hop - 1 - between
    return WindowBound(last + (within and within * bound(0)) + (between and between * bound(-1)), last)
