"""What can go wrong in a way that the caller can mend."""


class McusiaError(Exception):
    """An error whose message says all that there is to say."""

    exit_status = 1


class InputError(McusiaError):
    """A bad call, setting or input."""

    exit_status = 2


class GateError(McusiaError):
    """A quality gate refused to publish a run."""

    exit_status = 3
