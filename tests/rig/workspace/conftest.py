import pytest


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Drawing it takes as long as calibrating a tiny rig, and nothing here reads it."""
    monkeypatch.setattr("lfrig.rig.calibrate.report.report_page", lambda record, outcome: "")
