"""Failures that are shown as one message, each with the exit status it leads to."""


class InspectorError(Exception):
    """The message names the cause, and never holds a credential."""

    exit_status = 1


class RefusedError(InspectorError):
    """An action was refused or failed."""


class InputError(InspectorError):
    """Wrong usage, or a file that cannot be read."""

    exit_status = 2


class ClusterError(InspectorError):
    """The cluster could not be read."""

    exit_status = 3
    outcome_unknown = True  # a write may have taken effect all the same, as when its reply cannot be decoded


class UnavailableError(InspectorError):
    """This source cannot answer, as a file cannot give logs."""

    exit_status = 3
