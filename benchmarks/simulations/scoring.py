"""Compare a result with the truth of a simulation. Sets of rows are boolean arrays, (n,)."""


def flagged(result, verdict="miscalibrated"):
    """The rows whose region has this verdict."""
    return result.verdict.values[result.sample_region.values] == verdict


def has_alarm(result):
    """Whether an audit calls any row miscalibrated, or reports any finding."""
    return bool(flagged(result).any() or result.sizes["finding"])


def overlap(found, faulty):
    """Intersection over union (IoU)."""
    return (found & faulty).sum() / (found | faulty).sum()


def best_overlap(result, faulty):
    """The greatest IoU of any finding with the faulty rows, or 0 if there is no finding."""
    return max((overlap(found, faulty) for found in result.in_finding.values.T), default=0.0)
