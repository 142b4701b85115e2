"""Passwords and tokens, which come from the environment or from files and never from a site file."""

import os
from enum import StrEnum
from pathlib import Path

from crowdtwin.ingest.errors import InputError


class Secret(StrEnum):
    TOKEN = "CROWDTWIN_TOKEN"
    MQTT_PASSWORD = "CROWDTWIN_MQTT_PASSWORD"
    INFLUXDB_TOKEN = "CROWDTWIN_INFLUXDB_TOKEN"
    INFLUXDB_PASSWORD = "CROWDTWIN_INFLUXDB_PASSWORD"
    KEY_PASSWORD = "CROWDTWIN_KEY_PASSWORD"
    WEBHOOK_URL = "CROWDTWIN_WEBHOOK_URL"
    WEBHOOK_TOKEN = "CROWDTWIN_WEBHOOK_TOKEN"

    def read(self) -> str | None:
        secret = read_secret(self) or ""
        # HTTP clients quote a header that they cannot send, which would put the secret in a log.
        if not self.endswith("_PASSWORD") and not (secret.isascii() and secret.isprintable()):
            raise InputError(f"{self} must be one line of ASCII")
        return secret or None


def read_secret(variable: str) -> str | None:
    """The variable, or else the file that the variable with `_FILE` appended names."""
    secret = os.environ.get(variable, "").strip()
    if not secret and (path := os.environ.get(f"{variable}_FILE")):
        secret = Path(path).read_text("utf-8-sig", "replace").strip()
        if not secret:
            raise InputError(f"{variable}_FILE names {path}, which is empty")
    return secret or None
