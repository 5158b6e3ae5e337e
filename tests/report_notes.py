"""The notes of a report."""


def codes(report):
    return {note["code"] for note in report.data["notes"]}
