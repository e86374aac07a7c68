"""What must hold among the numbers of any one result."""


def covers(interval, value):
    return (interval.lower is None or interval.lower <= value) and (
        interval.upper is None or value <= interval.upper
    )


def has_gap(interval, value):
    """Whether values on both sides of `value` were accepted. A sampled p-value is not monotone."""
    curve = interval.curve
    tested = zip(curve.values, curve.p_values, strict=True) if curve else ()
    accepted = [shift for shift, p_value in tested if p_value > curve.threshold * (1 + 1e-9)]
    return bool(accepted) and min(accepted) < value < max(accepted)


def list_incoherences(result, inverts_own_test):
    """`result` is a two-sided analysis of a pair, whose interval has the level 1 − α."""
    interval, estimate, problems = result.confidence_interval, result.estimate, []
    null = result.margin if result.margin is not None else float(result.effect != "difference")
    if (estimate is None or interval is None) and not result.note:
        problems.append("a number is absent without a reason")
    if interval is None:
        return problems
    if estimate is not None and not covers(interval, estimate):
        problems.append("the estimate is outside its interval")
    is_inside = covers(interval, null)
    # A rank interval is closed, so it can end at a value that is rejected.
    is_end = null in (interval.lower, interval.upper)
    if inverts_own_test and result.reject and is_inside and not (is_end or has_gap(interval, null)):
        problems.append("the test rejects a value inside its interval")
    if inverts_own_test and not result.reject and not is_inside:
        problems.append("the test accepts a value outside its interval")
    return problems


def inverts_own_test(protocol):
    analysis = protocol.analyses[0]
    endpoint = protocol.endpoints[analysis.endpoint]
    if analysis.method != "replay":
        return True
    return endpoint.type == "continuous" and protocol.interim is None
