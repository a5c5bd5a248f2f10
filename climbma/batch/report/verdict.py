"""Whether weighting helped, in one sentence and the few that qualify it. It is made from the summary alone."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypedDict

from climbma.batch.report.words import METHODS, listed, p_value, percent, plural, share

Summary = Mapping[str, Any]
Outcome = Literal["better", "unproven", "not_better", "untested"]

LEVEL = 0.0005  # a smaller difference in CRPS prints as 0.0%
SIGNIFICANT = 0.05
COVERAGE = (0.85, 0.95)  # of a 90% range, within which it counts as right
ENOUGH_TRUTHS = 10  # in a perfect-model test, which has no p-value


class Verdict(TypedDict):
    """`improvement`, `significant` and `p_value` are those of BMA against equal weights on held-out samples."""

    outcome: Outcome
    headline: str
    details: list[str]
    improvement: float | None
    significant: float | None
    p_value: float | None


def held_out_scores(summary: Summary) -> dict[str, dict[str, Any]]:
    """Each method's regional scores, from the fullest product that has them. Empty if nothing could be scored."""
    scores = (summary.get("verification") or {}).get("scores") or summary.get("skill") or {}
    return scores if scores.get("equal_weights", {}).get("improvement") is not None else {}


def verdict(summary: Summary, places: str, weighed: bool) -> Verdict:
    """The verdict on a region.

    `places` is what a share of the cells is a share of, such as "the area", and is empty for a single series.
    `weighed` is false where there is nothing to weigh: one model, or equal weights by choice.
    """
    scores = held_out_scores(summary)
    reference = "equal_weights" if weighed else "climatology"
    outcome: Outcome = "untested"
    if scores:
        outcome, headline = _comparison(scores[reference], reference, places)
        details = list(_held_out(scores, reference, places))
    elif "skill" in summary or "verification" in summary:
        headline = "The weights could not be tested."
        details = ["No held-out forecast could be scored: the observed record is too short, or never varies."]
    else:
        headline = "The weights have not been tested."
        details = ["This run holds no forecasts out. Add skill to the recipe's products to learn whether they help."]

    if summary.get("kind") == "projection":
        outcome, headline, details = _projection(summary, headline if scores else "")
        if scores and (gain := scores["climatology"]["improvement"] or 0) <= -LEVEL:
            details.append(f"On those past years, BMA's error is {percent(-gain)} larger than that of climatology.")
    elif scores and weighed and (scores["climatology"]["improvement"] or 0) < LEVEL:
        headline += " It has no skill over climatology."
        outcome = "not_better"
    if not weighed:
        details.append("There is nothing to weigh: the fit has one model, or was asked for equal weights.")
    equal = scores.get("equal_weights", {})
    return Verdict(
        outcome=outcome,
        headline=headline,
        details=details,
        improvement=equal.get("improvement"),
        significant=equal.get("significant"),
        p_value=equal.get("p_value"),
    )


def _comparison(score: Summary, reference: str, places: str) -> tuple[Outcome, str]:
    gain, area, p = score["improvement"] or 0.0, score.get("significant") or 0.0, score.get("p_value")
    name = METHODS[reference][0].lower()
    if gain < LEVEL:
        margin = "the two are level" if gain > -LEVEL else f"its error is {percent(-gain)} larger"
        return "not_better", f"BMA does not beat {name}: {margin}."
    beats = f"BMA beats {name} by {percent(gain)}"
    if not places:
        return ("better", f"{beats}, which is significant.") if area else ("unproven", f"{beats}, which may be chance.")
    beats += f", significant in {share(area)} of {places}"
    whole = p is not None and p < SIGNIFICANT
    if whole and not area:
        return "better", f"{beats} place by place, but significant as a whole."
    if whole or area >= (0.5 if p is not None else SIGNIFICANT):
        return "better", f"{beats}."
    return "unproven", f"{beats}. {'Overall, the' if area else 'The'} gain may be chance."


def _held_out(scores: Mapping[str, Summary], reference: str, places: str) -> Iterator[str]:
    own = scores[reference]
    if places and own.get("p_value") is not None and (own["improvement"] or 0) >= LEVEL:
        yield f"Taken as a whole, year by year, that gain {_tested(own['p_value'])}."
    elif places and (own["improvement"] or 0) < LEVEL and own.get("significant"):
        yield f"It is significantly better in {share(own['significant'])} of {places} all the same."
    if reference != "climatology":
        gain, p = scores["climatology"]["improvement"] or 0.0, scores["climatology"].get("p_value")
        if gain >= LEVEL:
            tested = f", and that gain {_tested(p)}" if p is not None else ""
            yield f"BMA's error is {percent(gain)} smaller than that of climatology, which uses no model{tested}."
        else:
            margin = "no smaller" if gain > -LEVEL else f"{percent(-gain)} larger"
            yield f"BMA's error is {margin} than that of climatology, which uses no model at all."
    simpler = [
        f"the {METHODS[name][0].lower()} by {percent(1 - scores[name]['crps'] / scores['bma']['crps'])}"
        for name in ("best_model", "mean_regression", "raw_ensemble")
        if (scores[name]["improvement"] or 0) <= -LEVEL
    ]
    if simpler:
        yield f"Something simpler did better than BMA: {listed(simpler)}."
    if (covered := scores["bma"].get("coverage_90")) is not None:
        yield f"BMA's 90% range held {share(covered)} of the observations, {_range(covered)}."


def _tested(p: float) -> str:
    words = p_value(p)
    return f"{'is' if p < SIGNIFICANT else 'is not'} significant (p {'= ' * (words[0] != '<')}{words})"


def _range(covered: float) -> str:
    if covered < COVERAGE[0]:
        return "which suggests that it is too narrow"
    return "which suggests that it is too wide" if covered > COVERAGE[1] else "about as it should"


def _projection(summary: Summary, history: str) -> tuple[Outcome, str, list[str]]:
    """A projection is judged by the perfect-model test. `history` is the verdict on held-out past years, if any."""
    test = summary.get("perfect_model") or {"crpss": {}}
    gains = {name: own["bma"] for name, own in test["crpss"].items() if own["bma"] is not None}
    past = [f"On held-out past years, {history}"] if history else []
    caution = [
        "Past years say little about a change to come: each model makes its own weather, so none can match the "
        "observed years one by one."
    ] * bool(history)
    if not gains:
        if "perfect_model" in summary:
            reason = "There are too few unrelated models for the perfect-model test, in which each plays the truth."
        else:
            reason = (
                "The test that can judge them, in which each model plays the truth, was not run. It needs model runs "
                "that reach into the future, and a change section in the recipe."
            )
        return "untested", " ".join(["The weights are untested for the future.", *past]), [reason, *caution]

    low, high = min(gains.values()), max(gains.values())
    start = "In the perfect-model test, BMA"
    outcome: Outcome
    if low >= LEVEL:
        size = " to ".join(dict.fromkeys([percent(low), percent(high)]))
        outcome, headline = "better", f"{start} beats equal weights by {size}."
        truths = min(test["truths"][name] for name in gains)
        if truths < ENOUGH_TRUTHS:
            outcome, headline = (
                "unproven",
                f"{headline} With only {plural(truths, 'model')} to test on, that may be chance.",
            )
        elif any(2 * test["wins"][name] <= test["truths"][name] for name in gains):
            outcome, headline = "unproven", f"{headline} The gain rests on a minority of the models."
    elif high >= LEVEL:
        ahead = listed(name for name, gain in gains.items() if gain >= LEVEL)
        outcome, headline = "unproven", f"{start} beats equal weights for {ahead} only."
    else:
        margin = (
            "the two are level" if low > -LEVEL else f"its error is {'up to ' * (len(gains) > 1)}{percent(-low)} larger"
        )
        outcome, headline = "not_better", f"{start} does not beat equal weights: {margin}."
    details = ["In that test each model plays the truth in turn, and the others must predict its change from its past."]
    for name in gains:
        covered = test["coverage_90"][name]["bma"]
        details.append(
            f"{f'For {name}, ' * (len(gains) > 1)}BMA did better for {test['wins'][name]} of {test['truths'][name]} "
            f"truths. Its 90% range held {share(covered)} of the changes, {_range(covered)}."
        )
    if "constraint_period" in summary:
        details.append("The gain includes that of the constraint by the observed trend, which equal weights lack.")
    details.append("The test cannot reveal an error that all the models share.")
    return outcome, headline, [*details, *(" ".join([*past, *caution]),) * bool(history)]
