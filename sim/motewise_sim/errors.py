"""Failures that users are told of in one line."""

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130  # exit statuses


class InputError(ValueError):
    """Bad input: the message names the file, row, key or option, and the cause. Exit status 2."""


class JobError(RuntimeError):
    """The input was sound and the job failed. Exit status 1."""
