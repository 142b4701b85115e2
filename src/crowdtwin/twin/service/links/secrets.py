"""Passwords and tokens, which come from the environment or from files and never from a site file."""

import logging
import os
import re
from enum import StrEnum
from pathlib import Path
from urllib.parse import quote

from crowdtwin.ingest.errors import InputError

HIDDEN = "[secret]"

# Chosen values.
_MAX_FILE_BYTES = 2**20  # bytes
_MIN_REDACTED_LENGTH = 4  # characters; blanking a shorter secret would garble the log and so give it away
_IN_ADDRESS = re.compile(r"(?<=[?&]token=)[^&\s'\"]+")

_known: set[str] = set()  # each secret that this process has read, in each spelling that it may take


class Secret(StrEnum):
    TOKEN = "CROWDTWIN_TOKEN"
    VIEW_TOKEN = "CROWDTWIN_VIEW_TOKEN"
    OPERATE_TOKEN = "CROWDTWIN_OPERATE_TOKEN"
    SEND_TOKEN = "CROWDTWIN_SEND_TOKEN"
    MQTT_PASSWORD = "CROWDTWIN_MQTT_PASSWORD"
    INFLUXDB_TOKEN = "CROWDTWIN_INFLUXDB_TOKEN"
    INFLUXDB_PASSWORD = "CROWDTWIN_INFLUXDB_PASSWORD"
    KEY_PASSWORD = "CROWDTWIN_KEY_PASSWORD"
    WEBHOOK_URL = "CROWDTWIN_WEBHOOK_URL"
    WEBHOOK_TOKEN = "CROWDTWIN_WEBHOOK_TOKEN"

    def read(self) -> str | None:
        return read_secret(self) if self.endswith("_PASSWORD") else read_token(self)

    def read_all(self) -> list[str]:
        """For a variable that may hold several, with white space between them."""
        return read_tokens(self)


def read_token(variable: str) -> str | None:
    """A secret that is sent in a header or an address."""
    secret = read_secret(variable)
    return secret and _sendable(variable, secret)


def read_tokens(variable: str) -> list[str]:
    """Several of them, with white space between."""
    return [_register(_sendable(variable, secret)) for secret in (read_secret(variable) or "").split()]


def _sendable(variable: str, secret: str) -> str:
    """HTTP clients quote a header that they cannot send, which would put the secret in a log."""
    if not (secret.isascii() and secret.isprintable()):
        raise InputError(f"{variable} must be one line of ASCII")
    return secret


def read_secret(variable: str) -> str | None:
    """The variable, or else the file that the variable with `_FILE` appended names."""
    secret = os.environ.get(variable, "").strip()
    if not secret and (path := os.environ.get(f"{variable}_FILE")):
        # The errors leave the path out, since a secret is easily put in its place.
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                secret = file.read(_MAX_FILE_BYTES).strip()
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise InputError(f"the file that {variable}_FILE names cannot be read: {cause}") from None
        if not secret:
            raise InputError(f"the file that {variable}_FILE names is empty")
    return _register(secret) or None


def redact_secrets(text: str) -> str:
    """Blank each known secret in text from other code, such as an exception's."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _IN_ADDRESS.sub(HIDDEN, text)


class _RedactingFormatter(logging.Formatter):
    """Blanks secrets in the log's messages and tracebacks."""

    def format(self, record: logging.LogRecord) -> str:
        return redact_secrets(super().format(record))


def redacting_handler() -> logging.Handler:
    """Logs to standard error, without secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s"))
    return handler


def _register(secret: str) -> str:
    if len(secret) >= _MIN_REDACTED_LENGTH:
        _known.update((secret, quote(secret, safe="", errors="replace"), repr(secret)[1:-1]))
    return secret
