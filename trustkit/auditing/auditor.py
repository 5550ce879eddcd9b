"""`audit`: the search, and its outcome as a scored partition."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.detection import Detector
from trustkit.auditing.findings import Finding, Search
from trustkit.auditing.outlining import rule_cost
from trustkit.auditing.remainder import divide, holds_a_fault
from trustkit.auditing.sentences import describe_place, sentence
from trustkit.measures.clusters import require_enough_clusters
from trustkit.measures.effects import Effects, estimate_effects
from trustkit.measures.evidence import Evidence, evidence_of
from trustkit.measures.null import require_resamples
from trustkit.measures.settings import Settings
from trustkit.measures.summary import describe_totals
from trustkit.measures.verdicts import Verdicts
from trustkit.predictions import Prediction
from trustkit.regions.familiarity import landmark_variables
from trustkit.regions.partitions import partition, region_variables
from trustkit.regions.rules import Beside, Rule, columns_of, rule_variables
from trustkit.regions.scoring import attach_scores
from trustkit.rows.checked import Rows, check_rows
from trustkit.rows.phrases import counted
from trustkit.support.checks import require_count
from trustkit.support.limits import require_within
from trustkit.support.results import extended
from trustkit.support.seeds import stream

MAX_AUDIT_COLUMNS = 50


def audit(
    x: Any,
    y: Any,
    prediction: Prediction,
    reference: Prediction | None = None,
    *,
    alpha: float = 0.05,
    tolerance: Mapping[str, Any] | None = None,
    max_findings: int = 8,
    n_resamples: int = 999,
    clusters: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
) -> xr.Dataset:
    """Find where `prediction` is miscalibrated, and where it can be trusted.

    The search covers ranges and categories of one to three columns of `x`, the prediction itself,
    neighbourhoods, ovals and slanted bands, and Voronoi regions if there is a `reference`. A
    calibrated model yields any finding at all with probability at most `alpha`.

    The result is a scored partition. Its first regions are the findings, strongest first, each
    with a sentence in `description`; the others are trusted or inconclusive. `tolerance` and
    `clusters` are as in `score_regions`. Effects found by a search run high: `remeasure` gives
    fair ones from fresh rows.

    >>> from trustkit import Probabilities
    >>> x = {"site": ["north"] * 500 + ["south"] * 500}
    >>> y = [1, 0] * 250 + [1, 1, 1, 1, 0] * 100
    >>> audit(x, y, Probabilities([0.5] * 1000), rng=0).description.values[0]
    'site south (500 rows): predicted 50%, observed 80% (too low, p < 0.001)'
    """
    settings = Settings.checked(alpha, tolerance, None, rng)
    require_count(max_findings, "max_findings")
    require_resamples(n_resamples)
    if x is None:
        raise ValueError("x must hold the features to search, but is None.")
    rows = check_rows(x, y, prediction, reference, clusters=clusters, nan_policy=nan_policy)
    n_columns = len(rows.x.columns.names)
    require_within(n_columns, MAX_AUDIT_COLUMNS, "columns in an audit", "Choose those that matter.")
    if rows.clusters is not None:
        require_enough_clusters(rows.clusters)

    judge = rows.prediction.split()[1]
    evidence = evidence_of(rows, stream(settings.seed), judge)
    detector = Detector(rows, evidence, n_resamples, settings.alpha, stream(settings.seed, 1))
    search = Search(detector, settings.tolerance)
    search.run(max_findings)
    rest = divide(detector, search, settings.tolerance)

    regions = _partition(rows, detector, search, rest)
    scores = _scores(regions, rows, evidence, detector, search, settings)
    is_refuted = bool(evidence.terms["impossible"].any())
    scores |= {
        "overall_pvalue": 0.0 if is_refuted else float(search.overall_pvalue),
        "is_complete": search.is_complete,
        "null_distribution": ("resample", detector.null),
    }
    searched = {"n_resamples": n_resamples, "n_candidates": detector.scanner.n_candidates}
    regions = extended(regions, {}, {"max_findings": max_findings, **searched})
    return with_sentences(attach_scores(regions, rows, scores, settings, "audit"), rows)


def with_sentences(scored: xr.Dataset, rows: Rows) -> xr.Dataset:
    """Fill `description` from each region's place and its scores."""
    region, effect, aspect = (
        scored[k].values for k in ("sample_region", "effect", "finding_check")
    )
    sentences = []
    for k, place in enumerate(scored["place"].values):
        inside, j = region == k, aspect[k]
        if j < 0 or not inside.any():
            sentences.append(f"{place} ({counted(inside.sum(), 'row')})")
        else:
            claim = rows.prediction.aspects[j], effect[k, j], float(scored["pvalue"][k])
            sentences.append(sentence(place, rows.y[inside], rows.prediction[inside], *claim))
    return extended(scored, {"description": ("region", np.array(sentences, dtype=object))}, {})


def _partition(
    rows: Rows, detector: Detector, search: Search, rest: list[tuple[Rule, np.ndarray]]
) -> xr.Dataset:
    space, findings = detector.space, search.findings
    members = [np.flatnonzero(finding.rows) for finding in findings] + [part for _, part in rest]
    rules = [[piece.rule for piece in finding.pieces] for finding in findings]
    rules += [[rule] for rule, _ in rest]
    sample_region = np.empty(len(rows), dtype=np.intp)
    uses = np.zeros((len(members), len(space.columns.names)), dtype=bool)
    places: list[str] = []
    for k, (part, own_rules) in enumerate(zip(members, rules, strict=True)):
        sample_region[part] = k
        uses[k, [j for rule in own_rules for j in columns_of(rule)]] = True
        place = describe_place(own_rules, space.columns, space.table, part)
        if own_rules[0] and isinstance(edge := own_rules[0][0], Beside):
            place = f"the edge of {places[rules.index(list(edge.rules))]}"
        elif np.any([space.rows_of(rule) for rule in own_rules], axis=0).sum() > len(part):
            place += f" outside the {'other ' * (k < len(findings))}findings"
        places.append(place)

    number = {id(finding): k for k, finding in enumerate(findings)}
    steps = [(piece.rule, number[id(finding)]) for piece, finding in search.steps]
    steps += [(rule, len(findings) + k) for k, (rule, _) in enumerate(rest)]
    checks = np.array([finding.aspect for finding in findings] + [-1] * len(rest))
    variables = {
        **region_variables(sample_region, places),
        **rule_variables(steps, space.added),
        **landmark_variables(rows.x),
        "place": ("region", np.array(places, dtype=object)),
        "is_finding": ("region", checks >= 0),
        "finding_check": ("region", checks),
        "uses_feature": (("region", "feature"), uses[:, : space.n_features]),
        "uses_prediction": ("region", uses[:, space.n_features :].any(axis=1)),
    }
    return partition("audit", rows.x, rows.labels, variables, members="half")


def _scores(
    regions: xr.Dataset,
    rows: Rows,
    evidence: Evidence,
    detector: Detector,
    search: Search,
    settings: Settings,
) -> dict[str, Any]:
    region, n_regions = regions["sample_region"].values, regions.sizes["region"]
    findings, totals = search.findings, evidence.totals(region, n_regions)
    n_found = len(findings)

    # A finding's bounds pay for the search that chose it; the other regions share one alpha.
    levels = [_bound_level(finding, evidence.n_aspects, settings.alpha) for finding in findings]
    levels += [settings.alpha / max(n_regions - n_found, 1)] * (n_regions - n_found)
    at_level = {level: estimate_effects(totals, evidence.checks, level) for level in set(levels)}
    effects = Effects(
        *np.stack([np.array(at_level[a])[:, k] for k, a in enumerate(levels)], axis=1)
    )
    verdicts = replace(Verdicts.of(totals, evidence, settings), effects=effects)

    # Outside the findings a test may withhold trust, but only the search may make a claim.
    is_trusted = verdicts.is_trusted.copy()
    is_trusted[:n_found] = False
    rest = np.flatnonzero(search.unclaimed)
    if is_trusted.any() and holds_a_fault(detector, rest, settings.tolerance):
        for k in np.flatnonzero(is_trusted).tolist():
            is_trusted[k] = not holds_a_fault(
                detector, np.flatnonzero(region == k), settings.tolerance
            )
    claims = np.ones_like(effects.pvalue)
    for k, finding in enumerate(findings):
        claims[k, finding.aspect] = finding.pvalue
    tests = replace(verdicts, withheld=~is_trusted).with_pvalues(claims)
    return describe_totals(totals, rows.prediction.aspects) | tests.to_variables()


def _bound_level(finding: Finding, n_aspects: int, alpha: float) -> float:
    cost = sum(rule_cost(piece.rule, n_aspects) for piece in finding.pieces)
    return max(alpha * float(np.exp(-cost)), 1e-100)
