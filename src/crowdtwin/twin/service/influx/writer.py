"""Synchronous writes to InfluxDB. The client's own batching drops points silently once its retries end."""

import json

from influxdb_client import InfluxDBClient
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError

from crowdtwin.twin.service.links.credentials import Credentials
from crowdtwin.twin.service.links.tls import describe_failure
from crowdtwin.twin.service.outputs.outbox import DeliveryError
from crowdtwin.twin.site.settings.service import InfluxSettings

_TIMEOUT = 5_000  # ms; chosen
_NOT_FOUND = 404


class InfluxWriter:
    def __init__(self, settings: InfluxSettings, credentials: Credentials) -> None:
        self._settings = settings
        self._client = InfluxDBClient(
            settings.url,
            token=f"{settings.username}:{credentials.secret}" if settings.username else credentials.secret,
            auth_basic=bool(settings.username),
            ssl_context=credentials.tls,
            org=settings.org,
            timeout=_TIMEOUT,
        )
        self._buckets = self._client.write_api(SYNCHRONOUS)

    def write(self, lines: list[str]) -> None:
        body = "\n".join(lines)
        settings = self._settings
        try:
            if settings.database:
                self._write_to_database(settings.database, body)
            else:
                self._buckets.write(settings.bucket, record=body)
        except ApiException as error:
            # The client reports a failure of TLS as status 0.
            problem = (
                f"{settings.url} {f'answered {error.status}' if error.status else describe_failure(error)}"
            )
            if error.status == _NOT_FOUND and not settings.database:
                problem += f": create the bucket {settings.bucket!r}, or for InfluxDB 1.x set `database`"
            raise DeliveryError(problem, error.status) from None
        except (HTTPError, OSError) as error:
            raise DeliveryError(f"{settings.url} {describe_failure(error)}") from None

    def _write_to_database(self, database: str, body: str) -> None:
        try:
            self._post("/write", {"db": database}, body)
        except ApiException as error:
            if error.status != _NOT_FOUND:
                raise
            self._post("/query", {"q": f"CREATE DATABASE {json.dumps(database, ensure_ascii=False)}"})
            self._post("/write", {"db": database}, body)

    def _post(self, path: str, query: dict[str, str], body: str = "") -> None:
        self._client.api_client.call_api(
            path,
            "POST",
            query_params=list(query.items()),
            header_params={"Content-Type": "text/plain; charset=utf-8"},
            body=body.encode(),
        )
