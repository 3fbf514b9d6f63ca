"""The error and the warning channel that users see."""

import logging

log = logging.getLogger("gss")


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the file, the line and the cause."""
