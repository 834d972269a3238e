"""Sizes past which input is refused, and the chips and integer types that it may name."""

MAX_COLUMNS = 50_000
MAX_CATEGORIES = 10_000
MAX_CLASSES = 1_000
MAX_NODES = 20_000
MAX_PROGRAM_LENGTH = 250
MAX_MODEL_FILE_BYTES = 256 * 2**20
MAX_WINDOW = 4096
MAX_CHANNELS = 256

# Each chip, and what its latency counts.
LATENCY_UNITS = {"cortex-m0": "instructions", "cortex-m4": "instructions", "avr": "cycles"}
INT_TYPE_NAMES = ("int32", "int16", "int8", "uint16", "uint8")
