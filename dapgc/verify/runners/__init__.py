"""Running emitted code: on the host, on chips and in this interpreter."""
