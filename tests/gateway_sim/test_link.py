from collections import Counter

from pondcast.gateway_sim.link import GprsLink


def test_link_delays_reorders_and_duplicates_but_loses_no_message():
    link = GprsLink(seed=1)
    steps = [link.transmit(b"%04d" % index) for index in range(1000)]
    delivered = [*messages for messages in steps]
    assert set(delivered) >= {b"%04d" % index for index in range(990)}
    assert [] in steps
    assert list(dict.fromkeys(delivered)) != sorted(set(delivered))
    assert max(Counter(delivered).values()) >= 2
