"""Evidence that emitted code gives the trainer's answers."""

from dapgc.verify.checking import verify
from dapgc.verify.inputs.generated import known_answers
from dapgc.verify.verdict import Verdict

__all__ = ["Verdict", "known_answers", "verify"]
