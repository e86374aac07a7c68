"""An analysis's null hypothesis and assumptions, in words."""

from collections.abc import Iterator

from trialtest.inference.comparison import Comparison
from trialtest.inference.terms import term
from trialtest.protocol.attributes import held
from trialtest.protocol.stopping import joint_with, monitor_of
from trialtest.text import listed
from trialtest.trial import Factor

SHIFT = "The treatment shifts every patient's outcome by the same amount."


def population(comparison: Comparison) -> str:
    title = _title(comparison)
    if not comparison.concurrent or _all_concurrent(comparison):
        return title
    kind = "level" if comparison.levels else "arm"
    either = f"either {kind}" if len(comparison.arms) == 2 else f"two of the {kind}s"
    whom = f"{title}: those" if comparison.population else "Patients"
    return f"{whom} who could have had {either}"


def _all_concurrent(comparison: Comparison) -> bool:
    choice = comparison.had_a_choice(comparison.course.drawn_among)
    return bool(choice[comparison.on(comparison.arms)].all())


def _title(comparison: Comparison) -> str:
    title = comparison.population and comparison.population.title
    return title or comparison.analysis.population or "All randomized patients"


def _after_randomization(comparison: Comparison) -> bool:
    return bool(comparison.population and comparison.population.defined == "after-randomization")


def membership(comparison: Comparison) -> list[str]:
    """What an effect within a population that was defined after randomization assumes."""
    return ["The arm does not change who is in the population."] * _after_randomization(comparison)


def pooled_arms(comparison: Comparison) -> list[str]:
    """What one effect between two levels assumes, where a set holds several arms of a level."""
    pooled = comparison.levels is not None and max(map(len, comparison.levels.sets)) > 2
    return ["Arms that share a level, and agree in all that is held, are alike."] * pooled


def varying_effect(comparison: Comparison) -> list[str]:
    """What the propensity-weighted Z is about, where probabilities differ between patients."""
    differ = comparison.course.protocol.design.ever_personalizes or comparison.holds_attributes
    return [
        "If the effect differs between patients, this concerns its average with the most weight on "
        "those who had an even chance of either arm."
    ] * (differ and not comparison.needs_model)


def timing_of_outcomes(comparison: Comparison) -> list[str]:
    """Outcomes that trade places leave their dates behind."""
    dated = any(column.key[-1] == "known_on" for column in comparison.course.protocol.columns())
    return ["How soon an outcome is known does not depend on its value."] * dated


def statistic(comparison: Comparison) -> str:
    analysis = comparison.analysis
    if analysis.method == "asymptotic" and comparison.needs_model:
        sentences = [
            "The model's z or t for the effect that is tested, positive when the first compared "
            "arm has the larger outcomes."
        ]
    else:
        sentences = [comparison.statistic.description]
    if comparison.uses_robust_variance and analysis.method == "replay":
        sentences.append("Its standard error is robust (HC2).")
    elif analysis.variance == "pooled":
        sentences.append("Its standard error takes the arms' variances as equal.")
    is_weighted_rate = comparison.binary and comparison.statistic.needs_probabilities
    if is_weighted_rate and analysis.method == "asymptotic" and not comparison.needs_model:
        sentences.append("The denominator is the sum's standard deviation under the null.")
    scored = analysis.statistic == "wilcoxon" or comparison.statistic.takes_covariates
    if comparison.ends_with_a_drop and scored and analysis.method == "replay":
        sentences.append(
            "Any ranks or fit without the arm are computed once, on the compared arms' patients "
            "from before and after a drop."
        )
    if comparison.holds_attributes and comparison.statistic.needs_probabilities:
        sentences.append("The mean and q are those within the patient's own set of like arms.")
    if analysis.strata:
        sentences.append(f"Strata: {' × '.join(analysis.strata)}.")
    if analysis.covariates:
        terms = {name: term(comparison.course, name) for name in analysis.covariates}
        number = "number" if analysis.statistic in ("model", "custom") else "linear"
        kinds = [f"{n} ({'factor' if isinstance(t, Factor) else number})" for n, t in terms.items()]
        sentences.append(f"Covariates: {', '.join(kinds)}.")
    return " ".join(sentences)


def null_hypothesis(comparison: Comparison) -> str:
    null = " ".join([_null(comparison), *_levels(comparison), *_states(comparison)])
    if comparison.population is None:
        return null
    title = f"“{_title(comparison)}”"
    if not (_after_randomization(comparison) and comparison.analysis.method == "replay"):
        return f"In the population {title}: {null[0].lower()}{null[1:]}"
    return (
        f"{null} Nor does the arm change who is in the population {title}. A rejection may come "
        "from an effect on either."
    )


def _levels(comparison: Comparison) -> Iterator[str]:
    if comparison.levels is None:
        return
    protocol, analysis = comparison.course.protocol, comparison.analysis
    sets = ", ".join(
        f"{{{', '.join(protocol.arms[arm] for arm in each)}}}" for each in comparison.levels.sets
    )
    apart = " apart from that effect" * (analysis.margin is not None)
    if fixed := held(protocol.attributes, analysis):
        yield (
            f"These are levels of {analysis.attribute}, among arms that agree in {listed(fixed)}: "
            f"within each of {sets} the arms are alike{apart}, and other arms may differ."
        )
    else:
        yield (
            f"These are levels of {analysis.attribute}, and the null takes all of {sets} as "
            f"alike{apart}. A rejection may come from any difference among them."
        )


def _states(comparison: Comparison) -> Iterator[str]:
    if comparison.course.protocol.design.has_steps and comparison.analysis.method != "asymptotic":
        yield (
            "This holds at every step. Nor does the choice change the states that follow, or when "
            "an episode ends."
        )


def _null(comparison: Comparison) -> str:
    analysis, protocol, names = comparison.analysis, comparison.course.protocol, comparison.names
    outcome = f"“{comparison.endpoint.title or analysis.endpoint}”"
    if visit := getattr(comparison.endpoint, "target_visit", None):
        whole = comparison.statistic.reads_visits and not analysis.margin
        outcome += " at any visit" if whole else f" at {visit}"
    if comparison.statistic.question == "drift":
        if analysis.null_hypothesis == "joint":
            others = joint_with(protocol, analysis)
            outcome += "".join(f" and “{protocol.endpoints[e].title or e}”" for e in others)
        return f"On {listed(names)}, the distribution of {outcome} does not change over time."
    if analysis.method == "replay" and not (analysis.margin and comparison.effect == "difference"):
        if analysis.null_hypothesis == "joint":
            others = joint_with(protocol, analysis)
            both = " nor for ".join(f"“{protocol.endpoints[e].title or e}”" for e in others)
            return (
                f"No patient's outcome, neither for {outcome} nor for {both}, depends on whether "
                f"they get {listed(names, 'or')}. Rejecting this supports no claim on "
                f"{outcome} alone."
            )
        return (
            f"No patient's outcome for {outcome} depends on whether they get {listed(names, 'or')}."
        )
    value = comparison.null_value
    if comparison.binary or analysis.method == "asymptotic":
        measure = comparison.effect.replace("-", " ")
        if comparison.effect == "difference":
            measure = "difference in rates" if comparison.binary else "difference in means"
        return f"The {measure} of {outcome}, {names[0]} against {names[1]}, is {value:g}."
    return (
        f"Every patient's outcome for {outcome} on {names[0]} is that on {names[1]} plus {value:g}."
    )


def assumptions(comparison: Comparison) -> list[str]:
    analysis = comparison.analysis
    stated = ["Patients were assigned by the design as stated, in the order given."]
    stated += _conduct(comparison)
    if comparison.statistic.question == "drift":
        stated += timing_of_outcomes(comparison)
    if comparison.statistic.question != "drift" and analysis.shuffle:
        what = "Episodes" if comparison.course.protocol.design.episode else "Patients"
        stated.append(
            f"{what} are identically distributed over time. A trend would invalidate the test."
        )
    elif comparison.statistic.question != "drift" and analysis.method == "replay":
        stated.append("Nothing is assumed about the outcomes' distribution or their trend in time.")
    if analysis.method != "replay":
        stated += varying_effect(comparison)
    if analysis.strata or analysis.covariates:
        stated.append("The strata and covariates were known before each patient was assigned.")
    if comparison.population and not _after_randomization(comparison):
        stated.append("Who is in the population was settled before each patient was assigned.")
    elif analysis.method != "replay":
        stated += membership(comparison)
    if comparison.endpoint.type == "time-to-event" and analysis.method == "replay":
        stated.append("The null covers censoring: follow-up does not depend on the arm either.")
    if (comparison.counted & ~comparison.recorded.known).any():
        stated.append(_missing(comparison))
    return stated


def _conduct(comparison: Comparison) -> Iterator[str]:
    protocol = comparison.course.protocol
    design = protocol.design
    changes = {
        "forced assignments": design.forced,
        "arms’ availability": design.unavailable,
        "opening and closing of arms": design.open,
        "amendments to the design": design.amendments,
        "timing of the looks": protocol.interim,
    }
    if stated := tuple(what for what, used in changes.items() if used):
        yield f"The {listed(stated)} did not depend on unblinded data."
    if design.ever_personalizes:
        yield "The data hold what the design read of each patient as it stood at their assignment."
    if not design.replayable:
        yield "The logged probabilities are those with which the arms were drawn."
    looks = protocol.interim.looks if protocol.interim else ()
    if design.reads != design.steered_by or any(look.as_it_stood for look in looks):
        yield "The null covers the outcomes as they were first seen, as well as the cleaned ones."
    if (look := comparison.course.look) and looks[look.record.reached - 1].events:
        monitor, own = monitor_of(protocol), comparison.analysis
        same = (monitor.endpoint, monitor.population) == (own.endpoint, own.population)
        if not (same or comparison.stagewise):
            yield (
                f"The cut-off is taken as fixed, though it follows the events of “{monitor.id}”. "
                "If an arm changes those, the level holds only approximately."
            )
    if protocol.reads_dates:
        yield "No arm changes the date on which an outcome is known or a later patient enrols."


def _missing(comparison: Comparison) -> str:
    rule, ignorable = comparison.analysis.missing, "is taken not to depend on the arm."
    if rule != "leave-out":
        worst = "as a failure" if comparison.binary else "as the worst level"
        how = worst if rule == "failure" else "as worse than any that was observed"
        return f"A missing outcome counts {how}, so the result concerns outcome and missingness."
    if comparison.endpoint.imputed:
        if comparison.analysis.method != "replay":
            return "Missing outcomes were imputed elsewhere."
        return (
            "Missing outcomes were imputed elsewhere, without the arm, as the protocol states. "
            f"Whether an outcome is missing {ignorable}"
        )
    if comparison.statistic.reads_visits:
        return f"Patients count with the visits that they have. Which are missing {ignorable}"
    if comparison.analysis.method == "asymptotic":
        return (
            "Patients without an outcome are left out, and taken to be like the rest of their arm."
        )
    return (
        "Patients without an outcome stay in the sequence and out of the statistic. Whether an "
        f"outcome is missing {ignorable}"
    )
