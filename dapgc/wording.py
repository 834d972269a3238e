"""Phrases that the messages of several stages share."""


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def short_recordings_note(short: int, count: int, window: int, first: str) -> str:
    return (
        f"left out {short:,} of {counted(count, 'recording')} for being shorter than a window of "
        f"{window:,} samples, first at {first}"
    )
