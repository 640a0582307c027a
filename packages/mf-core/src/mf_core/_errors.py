"""What the packages raise and warn when the input is at fault."""


class InputError(ValueError):
    """The data, a file or an argument cannot be used; the message names the cause."""


class InputWarning(UserWarning):
    """The input was used, but with an assumption that the caller should know about."""
