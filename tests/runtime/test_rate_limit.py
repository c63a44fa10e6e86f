from pondcast.runtime.rate_limit import LoginThrottle, RateLimit


def test_rate_limit_allows_a_burst_per_gateway_and_refills(clock):
    limit = RateLimit(rate=10, burst=100, monotonic=clock)
    assert limit.consume_tokens("gw", 100) == 0
    assert limit.consume_tokens("gw", 20) == 2
    assert limit.consume_tokens("other", 1) == 0
    clock.now += 3
    assert limit.consume_tokens("gw", 10) == 0


def test_login_delay_grows_per_address_and_expires(clock):
    throttle = LoginThrottle(clock)
    delays = [throttle.record_failure("first") for _ in range(30)]
    assert delays == sorted(delays)
    assert (delays[0], delays[-1], throttle.record_failure("second")) == (0, 5, 0)
    clock.now += 301
    assert throttle.record_failure("first") == 0
