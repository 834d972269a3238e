"""The one exception that users are meant to see."""


class DapgcError(ValueError):
    """Bad data, a bad model file or a failed step. The message is one line that names the cause."""
