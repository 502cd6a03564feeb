"""The errors that users are meant to catch, and the warning that they are meant to read."""


class InputError(ValueError):
    """The data, a constraint or a setting cannot be used. The message names the cause."""


class NoSolutionFound(RuntimeError):
    """No model was certified, so there is nothing to predict with or to save."""


class GuaranteeWarning(UserWarning):
    """The result holds less than it seems to: a nearly constant model, or reused rows."""
