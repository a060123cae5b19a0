from vecconv.analysis.probing import ProbeReport
from vecconv.core.errors import counted, show
from vecconv.core.printing import aligned


def text(report: ProbeReport) -> str:
    return f"{scores(report)}\n{summary(report)}"


def scores(report: ProbeReport) -> str:
    rows = [
        (f.file, str(f.dim), f"{f.accuracy:.4f}", f"{f.standard_error:.4f}") for f in report.files
    ]
    baseline = (
        f"baseline (majority: {show(report.majority_label)})",
        "",
        f"{report.baseline:.4f}",
        "",
    )
    return aligned([("file", "dim", "accuracy", "standard error"), *rows, baseline])


def summary(report: ProbeReport) -> str:
    labelled = f"{counted(report.keys, 'key')} with {counted(report.classes, 'label')}"
    return f"{labelled}, {report.held_out:,} held out"
