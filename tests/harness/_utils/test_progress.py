from types import SimpleNamespace

from benchkit._utils import progress


def test_the_time_left_ignores_cache_hits_and_the_start_up(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.progress(116, "Trials") as counter:
        for _ in range(10):
            counter.advance(computed=False)
        for clock.now in (499.8, 499.9, 500, 506, 512, 518):
            counter.advance()
    (line,) = capsys.readouterr().err.splitlines()
    assert "16 of 116" in line and "10 minutes" in line  # 100 trials are left, at 6 seconds each


def test_the_time_left_holds_for_batches_and_follows_the_recent_pace(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.progress(1000, "Texts") as counter:
        for clock.now in (100, 200, 300, 400, 420, 440, 460, 480):
            for _ in range(100):
                counter.advance()
    first, *_, last = capsys.readouterr().err.splitlines()
    assert "301 of" in first and "12 minutes" in first  # 699 are left, at a second each
    assert "701 of" in last and "60 seconds" in last  # 299 are left, at 5 a second


def test_a_bar_shows_a_title_as_text(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert list(progress.track("abc", 3, "[/model]\a")) == ["a", "b", "c"]
    shown = capsys.readouterr().err
    assert "[/model]" in shown and "3/3" in shown and "\a" not in shown
