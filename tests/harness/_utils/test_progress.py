from types import SimpleNamespace

from benchkit._utils import progress


def test_the_time_left_ignores_cache_hits_and_the_start_up(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.progress(115, "Trials") as counter:
        for _ in range(10):
            counter.advance(computed=False)
        for clock.now in (499.8, 499.9, 500, 506, 512, 518):
            counter.advance()
    (line,) = capsys.readouterr().err.splitlines()
    assert "15 of 115" in line and "10 minutes" in line  # 100 trials are left, at 6 seconds each


def test_a_bar_shows_a_title_as_text(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert list(progress.track("abc", 3, "[/model]\a")) == ["a", "b", "c"]
    shown = capsys.readouterr().err
    assert "[/model]" in shown and "3/3" in shown and "\a" not in shown
