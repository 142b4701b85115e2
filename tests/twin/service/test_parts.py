from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sites import level

from crowdtwin.twin.service.mqtt.topics import Topics
from crowdtwin.twin.service.runtime.inbox import Inbox
from crowdtwin.twin.service.workers import BusyError
from crowdtwin.twin.state.situation import Mode, SetMode


def test_a_full_inbox_refuses_data_whole_but_takes_an_operators_action():
    inbox, first, action = Inbox(capacity=1), level(0, "hall", 1), SetMode(received=0, mode=Mode.EVACUATION)
    inbox.offer([first], timeout=0)
    with pytest.raises(BusyError):
        inbox.offer([level(1, "hall", 2), level(2, "hall", 3)], timeout=0)
    inbox.put(action)
    assert inbox.take(0).items == [first, action]
    inbox.offer([first], timeout=0)


@given(site=st.text(min_size=1), name=st.text(min_size=1))
def test_any_name_is_one_plain_level_of_a_topic(site, name):
    topics = Topics(site)
    topic = topics.of("in", name)
    assert [unquote(level) for level in topic.split("/")] == ["crowdtwin", site, "in", name]
    assert topic.isprintable()
    assert not set("+#") & set(topic)
    assert topics.name_under("in", topic) == name
    assert topics.name_under("i", topic) is None
