"""An evaluation in words and one table, for the terminal and the report alike."""

from dataclasses import astuple

from heagg.evaluation.metrics import Estimate
from heagg.evaluation.results import FALSE_ACCEPT_RATES, Evaluation, Result


def percent(rate: float) -> str:
    return f"{100 * rate:.3g} %"


def columns(evaluation: Evaluation) -> dict[str, Result]:
    return {f"One code of {evaluation.by_code.members}": evaluation.by_code} | {
        f"Group of {result.members:,}": result for result in evaluation.by_group
    }


def table(evaluation: Evaluation) -> list[list[str]]:
    """The headings, then one row for each figure."""
    results = columns(evaluation)
    cells = [_cells(result) for result in results.values()]
    return [["", *results], *([name, *(column[name] for column in cells)] for name in cells[0])]


def summary(evaluation: Evaluation) -> str:
    protocol = evaluation.protocol
    return (
        f"{evaluation.photos:,} photos of {evaluation.people:,} people; {evaluation.bits:,} bits; "
        f"photos enrolled for each member: {protocol.photos}; "
        f"stated false-accept rate: {percent(protocol.far)}."
    )


def cautions(evaluation: Evaluation) -> list[str]:
    stated = evaluation.protocol.far
    notes = []
    if over := [name for name, result in columns(evaluation).items() if result.far.low > stated]:
        notes.append(
            f"More strangers got in than the stated {percent(stated)} ({'; '.join(over).lower()}). "
            "Run heagg calibrate on other people's photos from the same source."
        )
    if not evaluation.held_out:
        notes.append(
            "The data marks no test part: the figures hold only if the model was neither "
            "trained nor calibrated on these people."
        )
    if evaluation.skipped_photos:
        notes.append(f"Unusable photos, which no figure counts: {evaluation.skipped_photos:,}.")
    return notes


def _cells(result: Result) -> dict[str, str]:
    return {
        "AUC": f"{result.auc:.4f}",
        **{
            f"TAR at FAR {percent(far)}": _in_percent(result.tar_at_far[far], 1)
            for far in FALSE_ACCEPT_RATES
        },
        "TAR at score 0.5": _in_percent(result.tar, 1),
        "FAR at score 0.5": _in_percent(result.far, 3),
        "Accuracy at score 0.5": _in_percent(result.accuracy, 1),
        "Members' visits": f"{result.genuine_trials:,}",
        "Strangers' visits": f"{result.impostor_trials:,}",
    }


def _in_percent(estimate: Estimate | None, digits: int) -> str:
    if estimate is None:
        return "too few visits"
    return "{:.{n}f} % ({:.{n}f}-{:.{n}f})".format(*(100 * x for x in astuple(estimate)), n=digits)
