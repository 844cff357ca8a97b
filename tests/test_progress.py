from types import SimpleNamespace

import pytest

from esa.plumbing import progress


@pytest.mark.parametrize(("resumed_at", "line"), [(0.0, "75%, 0 of 1 runs done, 00:20"), (0.5, "done, 01:00 left")])
def test_the_time_left_follows_the_pace_since_a_run_resumed(monkeypatch, capsys, resumed_at, line):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 1, 60]).__next__))
    shown = progress.Progress(1)
    shown.show("joint", resumed_at)
    shown.show("joint", 0.75)
    assert line in capsys.readouterr().err
