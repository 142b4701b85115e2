"""TLS for the service's links and its own server. Nothing here can switch verification off."""

import logging
import ssl
from pathlib import Path

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.service.links.secrets import Secret
from crowdtwin.twin.site.settings.service import TlsSettings

log = logging.getLogger(__name__)


def client_context(settings: TlsSettings, folder: Path) -> ssl.SSLContext:
    """Checks the server's certificate and name. Paths are relative to `folder`."""
    authority = _existing(folder / settings.ca) if settings.ca else None
    try:
        context = ssl.create_default_context(cafile=authority)
    except ssl.SSLError:
        raise InputError(f"{authority} holds no certificate: give the authority's, as PEM") from None
    if settings.certificate:
        _identify(context, folder / settings.certificate, folder / settings.key if settings.key else None)
    return context


def server_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    _identify(context, certificate, key)
    return context


def renewing_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    """A server's context that takes up changed files at the next handshake, as certificates expire."""

    def changed() -> list[int]:
        return [path.stat().st_mtime_ns for path in (certificate, key) if path and path.exists()]

    seen = changed()
    latest = server_context(certificate, key)

    def renew(connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        nonlocal seen, latest
        try:
            if (now := changed()) != seen:
                seen = now
                latest = server_context(certificate, key)
        except (InputError, OSError) as error:
            log.warning("The former certificate stays in use: %s", error)
        connection.context = latest

    latest.sni_callback = renew
    return latest


def describe_failure(error: BaseException | None) -> str:
    """Why a server could not be used, to follow its name. It quotes no address, which may be a secret."""
    cause = error
    while cause is not None and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({cause.verify_message.rstrip('.')})"
    if cause is not None:
        return f"did not agree on TLS ({(cause.reason or 'closed').replace('_', ' ').lower()})"
    reason = getattr(error, "reason", error)
    return f"cannot be reached ({type(reason).__name__})"


def _identify(context: ssl.SSLContext, certificate: Path, key: Path | None) -> None:
    def password() -> str:  # without this, OpenSSL would ask on the terminal
        if (secret := Secret.KEY_PASSWORD.read()) is None:
            raise InputError(f"the key in {key or certificate} is encrypted: set {Secret.KEY_PASSWORD}")
        return secret

    try:
        context.load_cert_chain(_existing(certificate), key and _existing(key), password)
    except ssl.SSLError:
        raise InputError(
            f"{certificate} and its key{f' {key}' if key else ''} cannot be used: give a certificate and "
            f"the key that belongs to it, as PEM, and for an encrypted key the right {Secret.KEY_PASSWORD}"
        ) from None


def _existing(path: Path) -> Path:
    """OpenSSL's own error would not name the file."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return path
