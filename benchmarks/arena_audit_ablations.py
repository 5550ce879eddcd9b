"""What each heuristic of the audit earns: the paired change in each figure when it is taken out."""

from unittest.mock import patch

from benchmarks import audit_scores
from benchmarks.ablation import ablation_table, without
from trustkit.auditing import boxes, division, findings, outlines, overall


def _plain_ovals(table, plane, excess, can_bend, ovals=outlines._ovals):
    return ovals(table, plane, excess, can_bend=False)


GRADES = {
    "margin": without(division, "_WIDEST_MARGIN", 0),
    "gross grades": without(division, "_GROSS", 1e9),
}
OUTLINES = {
    "curves": without(outlines, "curved_shapes", lambda *_: []),
    "bent ovals": without(outlines, "_ovals", _plain_ovals),
    "straight bands": without(outlines, "_DEGREES", (5,)),
    "sharpening in steps": without(outlines, "_BLURS", (0.1,)),
    "several outlines": without(outlines, "_MOST_OUTLINES", 1),
    "credit for the blur": without(outlines, "_BLUR_SIZE", 0),
    "no margin outside outlines": without(division, "extent_of", lambda *_: "diffuse"),
    "rims": without(division, "_mostly_sound_rims", lambda *_: []),
}
GUARDS = {
    "narrower margin": without(division, "_margin", lambda _: division._WIDEST_MARGIN),
    "unevenness": without(division, "Neighbours", lambda *_: None),
}
SEARCH = {
    "beam": without(boxes, "_BEAM_WIDTH", 1),
    "polishing": without(boxes, "_polished", lambda box, _: box),
    "cuts in the tails": without(boxes, "_LEVELS", [k / 100 for k in range(101)]),
    "Student's search": without(boxes, "_students", lambda log_ratio, _: 0 * log_ratio),
}
FINDINGS = {
    "reading cost": without(boxes, "_READING_COST", 0),
    "luck": without(findings, "LUCK", 0),
}


def grades():
    """On four fresh draws of the twins' outcomes, in percent."""
    return ablation_table(audit_scores.twin_verdicts, GRADES)


def sharp_faults():
    """On 13 planted shapes, 6 runs each, in percent."""
    return ablation_table(audit_scores.planted_verdicts, OUTLINES)


def subtle_faults():
    """On 8 runs of three faults that a verdict could miss or misplace, in percent."""
    return ablation_table(audit_scores.subtle_verdicts, GUARDS)


def search():
    """On 12 runs of three places that are hard to find."""
    return ablation_table(audit_scores.planted_findings, SEARCH)


def real_findings():
    """On each half of each case, measured on the other half."""
    return ablation_table(audit_scores.fresh_findings, FINDINGS)


def overall_tests():
    """Power in percent, on 30 runs of four faint faults. The other tests keep their shares."""
    tests = {name: [patch.dict(overall.SHARES, {name: 1e-300})] for name in overall.SHARES}
    del tests["wild rows"]  # nothing else can see a single row
    return ablation_table(audit_scores.power, tests)


STUDIES = [grades, sharp_faults, subtle_faults, search, real_findings, overall_tests]
