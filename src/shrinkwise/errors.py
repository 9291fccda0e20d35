"""The errors and warnings that users see."""


class InputError(ValueError):
    """The input cannot be used. The message names the argument, column or row, and the mend."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before its gap reached `tol`."""


class ExtrapolationWarning(UserWarning):
    """A prediction lies outside what the model saw: beyond a basis's domain, or at an unseen level."""
