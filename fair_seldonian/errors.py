"""The errors that users are meant to catch, and the warning that they are meant to read."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

# What reading a damaged or edited file of ours can raise.
DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class InputError(ValueError):
    """The data, a constraint or a setting cannot be used. The message names the cause.

    Examples
    --------
    >>> try:
    ...     fs.demographic_parity(5)
    ... except fs.InputError as error:
    ...     print(error)
    demographic_parity: epsilon must be a number from 0 to 1, not 5.
    """


class NoSolutionFound(RuntimeError):
    """No model was certified, so there is nothing to predict with or to save.

    `fit` does not raise it: it sets `solution_found_`, and `certificate_` says why.

    Examples
    --------
    >>> flawless = fs.SeldonianClassifier("ERR <= 0").fit(X[:500], y[:500], group[:500])
    >>> try:
    ...     flawless.predict(X)
    ... except fs.NoSolutionFound:
    ...     print(flawless.solution_found_)
    False
    """


class GuaranteeWarning(UserWarning):
    """The result holds less than it seems to: a nearly constant model, or reused rows.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=fs.GuaranteeWarning):
    ...     try:
    ...         fs.audit(None, [1, 1, 1, 0] * 125, sensitive_features=["a", "A"] * 250, constraints="PR(a) >= 0.5")
    ...     except fs.GuaranteeWarning:
    ...         print("Read the warnings first.")
    Read the warnings first.
    """


@contextmanager
def estimator_faults(action: str) -> Iterator[None]:
    """Whatever a user's estimator raises is bad input, and each library has exceptions of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"The estimator could not {action}: {type(error).__name__}: {error}") from error


def require_method(role: str, part: object, name: str, *positional: str, **keywords: None) -> None:
    """Refuse a user's object at once if it could not be called as we are going to call it."""
    wanted = f"{role} must be an object with the method {name}({', '.join([*positional, *keywords])})"
    if isinstance(part, type):
        raise InputError(f"{wanted}, not a class: write {part.__name__}().")
    try:
        inspect.signature(getattr(part, name)).bind(*positional, **keywords)
    except (AttributeError, TypeError) as error:
        raise InputError(f"{wanted}: {error}.") from None
    except ValueError:  # compiled code may have no signature to check
        return
