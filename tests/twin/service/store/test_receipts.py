from dataclasses import replace

from crowdtwin.ingest.times import HOUR, SECOND
from crowdtwin.twin.service.store.receipts import Delivery, Receipts

AGAIN = Delivery(channel="mqtt", address="7 gate", body=b"1")


def having(delivery):
    receipts = Receipts()
    receipts.add(delivery.receipt(0))
    return receipts


def test_a_packet_id_that_is_used_again_is_no_repeat():
    assert not having(AGAIN).is_repeat(replace(AGAIN, may_repeat=False), SECOND)
    assert not having(AGAIN).is_repeat(replace(AGAIN, body=b"2"), SECOND)
    later, other_session = having(AGAIN), having(AGAIN)
    later.forget_acknowledged(HOUR)
    other_session.forget_session()
    assert not later.is_repeat(AGAIN, HOUR)
    assert not other_session.is_repeat(AGAIN, SECOND)


def test_a_message_that_comes_again_after_an_hour_is_still_known_at_the_next_try():
    receipts = having(AGAIN)
    assert receipts.is_repeat(AGAIN, HOUR)
    receipts.forget_acknowledged(HOUR + SECOND)
    assert receipts.is_repeat(AGAIN, HOUR + 2 * SECOND)
