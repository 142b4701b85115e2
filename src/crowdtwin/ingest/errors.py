"""The error for a user's mistake."""


class InputError(ValueError):
    """Input that cannot be used. The text names the place and the cause, and needs no traceback."""
