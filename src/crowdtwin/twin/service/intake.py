"""Sensor messages, by whichever transport they came."""

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.observations import Decoded
from crowdtwin.twin.service.driver import Driver


def take_in(driver: Driver, payload: bytes, *, source: str, patience: float | None) -> Decoded:
    """Decode a message and queue it whole, with its rejections so that the engine counts them."""
    decoded = decode_message(payload, source=source, received=driver.clock(), timezone=driver.site.timezone)
    driver.inbox.offer((*decoded.observations, *decoded.rejections), patience=patience)
    return decoded
