"""The audited rows divided into regions, and each region's verdict and sentence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.estimates import follows_from_features, pooled_over_repeats
from trustkit.auditing.findings import after_search
from trustkit.auditing.grades import DOUBTFUL, SOUND, Fault, grades_of, margin_for
from trustkit.auditing.outlines import Outline
from trustkit.auditing.places import describe_grade, describe_rule
from trustkit.auditing.residuals import log_likelihood_ratio
from trustkit.auditing.sentences import Claim, impossible_sentence, sentence, sized
from trustkit.measures.evidence import Evidence, describe_totals
from trustkit.measures.unevenness import Neighbours, together_and_alone
from trustkit.measures.verdicts import Settings, Verdicts, group_verdicts
from trustkit.predictions import Aspect
from trustkit.regions.partitions import region_variables
from trustkit.regions.rules import columns_of, follows, rule_variables
from trustkit.rows.checked import Rows

WILD = -1  # among the grades; below it come the outlines
_TYPICAL_SCORE = np.exp(-np.euler_gamma / 2) / np.sqrt(2)  # a normal score's geometric mean size
_MOST_PLACED = 3  # each costs a search
LEAST_IMPORTANCE = 0.05  # of a column that is said to matter


def scored_regions(audited: AuditedRows, pvalue: float) -> xr.Dataset:
    """`pvalue` is the overall test's."""
    rows, learned, settings = audited.rows, audited.learned, audited.settings
    at_global = audited.estimates_of(pooled_over_repeats(rows, learned.eta["global"]))
    margin = 0.0 if audited.is_sharp else margin_for(audited.estimates.sizes, at_global.sizes)
    grades = grades_of(audited.estimates.sizes, margin)
    division = Division.of(grades, audited.is_wild, audited.outlines, audited.stated.checks)
    verdicts = division.verdicts(rows, audited.evidence, settings, pvalue)
    uses_prediction = not rows.x.columns.names or (
        audited.is_mostly_global and len(division.grades) > 1 and not follows_from_features(rows)
    )
    regions = division.to_dataset(
        rows, audited.evidence, verdicts, learned.importance, uses_prediction
    )
    return regions.assign(error_margin=margin)


@dataclass(frozen=True)
class Division:
    """An outline takes its rows first. The others go by their grade, but no wild row is sound."""

    region: np.ndarray  # of each row
    grades: np.ndarray  # of each region
    outlines: list[Outline]
    aspects: tuple[Aspect, ...]  # that grades and outlines speak of

    @classmethod
    def of(
        cls,
        grades: np.ndarray,
        is_wild: np.ndarray,
        outlines: list[Outline],
        aspects: tuple[Aspect, ...],
    ) -> "Division":
        grades = np.where(is_wild & (grades <= DOUBTFUL), WILD, grades)
        for k, outline in enumerate(outlines):
            grades[outline.inside] = WILD - len(outlines) + k
        distinct, region = np.unique(grades, return_inverse=True)
        return cls(region, distinct, outlines, aspects)

    def verdicts(
        self, rows: Rows, evidence: Evidence, settings: Settings, overall: float
    ) -> Verdicts:
        """Only sound rows can be trusted. No p-value is less than the `overall` one."""
        tables = together_and_alone(rows.with_coordinates().values)
        verdicts = group_verdicts(
            evidence,
            self.region,
            len(self.grades),
            settings,
            neighbours=Neighbours(evidence, tables),
            withheld=self.grades != SOUND,
        )
        pvalues = verdicts.check_pvalue.copy()
        for k, outline in enumerate(self.outlines):
            pvalues[k] = [after_search(pvalue, outline.cost) for pvalue in pvalues[k]]
        pvalues[self.grades == DOUBTFUL] = 1  # about half of these rows are sound
        pvalues[self._mostly_sound_rims(evidence, settings)] = 1
        return verdicts.with_pvalues(np.maximum(pvalues, overall))

    def _mostly_sound_rims(self, evidence: Evidence, settings: Settings) -> list[int]:
        """Around a very noisy place, a few of its rows raise the mean square of many sound ones."""
        faults = {k: Fault.of(grade) for k, grade in enumerate(self.grades) if grade > DOUBTFUL}
        rims = []
        for k, fault in faults.items():
            is_rim = not fault.is_gross and fault._replace(is_gross=True) in faults.values()
            if is_rim and fault.is_above and self.aspects[fault.aspect].family == "spread":
                scores = evidence.residuals[self.region == k, fault.aspect - 1]
                if (
                    np.exp(np.log(abs(scores) + 1e-9).mean())
                    < _TYPICAL_SCORE * settings.tolerance.spread[1]
                ):
                    rims.append(k)
        return rims

    def to_dataset(
        self,
        rows: Rows,
        evidence: Evidence,
        verdicts: Verdicts,
        importance: np.ndarray,
        uses_prediction: bool,
    ) -> xr.Dataset:
        """The regions, those that are miscalibrated first and the worst of them foremost."""
        is_flagged, n_outlines = verdicts.verdict == "miscalibrated", len(self.outlines)
        places = self._places(rows)
        uses = np.tile(importance >= LEAST_IMPORTANCE, (len(places), 1))
        for k, outline in enumerate(self.outlines):
            uses[k] = np.isin(np.arange(len(importance)), columns_of(outline.rule))
        checks = np.where(is_flagged, self._quoted_checks(verdicts), -1)
        variables: dict[str, Any] = {
            **region_variables(self.region, places),
            **describe_totals(verdicts.totals, rows.prediction.aspects),
            **verdicts.to_variables(),
            "place": ("region", np.array(places, dtype=object)),
            "is_finding": ("region", is_flagged),
            "finding_check": ("region", checks),
            "region_grade": ("region", self.grades),
            "uses_prediction": ("region", uses_prediction & (self.grades >= SOUND)),
        }
        if len(importance):
            variables["uses_feature"] = (("region", "feature"), uses)
        weight = (
            verdicts.totals["count"] * np.nan_to_num(verdicts.size.max(axis=1)).clip(max=20) ** 2
        )
        order = np.lexsort([-weight, ~is_flagged])
        number = np.argsort(order)
        regions = xr.Dataset(variables).isel(region=order).assign_coords(region=np.sort(order))
        regions["sample_region"] = ("sample", number[self.region])
        if self.outlines:
            rules = [outline.rule for outline in self.outlines]
            regions = regions.assign(rule_variables(rules, number[:n_outlines]))
        return with_sentences(regions, evidence)

    def _places(self, rows: Rows) -> list[str]:
        if len(self.grades) == 1:
            return ["all rows"]
        outlined = [
            describe_rule(each.rule, rows.x, rows.labels.values, each.inside)
            + " outside the earlier outlines" * each.is_cut
            for each in self.outlines
        ]
        return outlined + [
            "wild outcomes" if grade == WILD else describe_grade(grade, self.aspects)
            for grade in self.grades[len(outlined) :]
        ]

    def _quoted_checks(self, verdicts: Verdicts) -> np.ndarray:
        """The aspect that a region was formed by if it is at fault, or else the deciding check."""
        names, checks = [check.name for check in verdicts.checks], verdicts.deciding_check
        formed_by = {k: outline.aspect for k, outline in enumerate(self.outlines)}
        formed_by |= {k: Fault.of(g).aspect for k, g in enumerate(self.grades) if g > DOUBTFUL}
        for k, aspect in formed_by.items():
            if verdicts.is_faulty[k, j := names.index(self.aspects[aspect].name)]:
                checks[k] = j
        return checks


def with_likely_places(regions: xr.Dataset, audited: AuditedRows) -> xr.Dataset:
    """Say where most rows of the weightiest flagged grades lie."""
    places = regions["place"].values.copy()
    flagged = np.flatnonzero(regions["is_finding"] & (regions["region_grade"] > DOUBTFUL))
    for k in flagged[: _MOST_PLACED * (len(places) > 1)]:
        places[k] += _mostly_where(regions["sample_region"].values == k, audited)
    return with_sentences(regions.assign(place=("region", places)), audited.evidence)


def _mostly_where(inside: np.ndarray, audited: AuditedRows) -> str:
    rows, ones = audited.rows, np.ones(len(inside))
    half = inside[audited.search.rows].sum() / 2
    boxes = audited.search.best(
        np.column_stack([ones, inside - inside.mean(), inside.var() * ones, inside]),
        lambda sums: log_likelihood_ratio("location", *sums[:3]),
        lambda sums: (sums[1] > 0) & (sums[3] > half),
    )
    if not boxes:
        return ""
    reach = follows(boxes[0].rule, rows.x.values, rows.x.values)
    return f", mostly where {describe_rule(boxes[0].rule, rows.x, rows.labels.values, reach)}"


def with_sentences(regions: xr.Dataset, evidence: Evidence) -> xr.Dataset:
    """Fill `description` from each region's place and the check that is quoted for it."""
    sentences, region = [], regions["sample_region"].values
    columns = (regions[name].values for name in ("place", "finding_check", "n_impossible"))
    for k, (place, j, n_impossible) in enumerate(zip(*columns, strict=True)):
        n_rows = int((region == k).sum())
        if n_impossible and (j < 0 or n_impossible == n_rows):
            sentences.append(impossible_sentence(place, n_rows, n_impossible))
        elif j < 0 or not n_rows:
            sentences.append(sized(place, n_rows))
        else:
            pvalue = regions["check_pvalue"].values[k, j]
            sentences.append(sentence(place, n_rows, Claim.of(evidence, region == k, j), pvalue))
    return regions.assign(description=("region", np.array(sentences, dtype=object)))
