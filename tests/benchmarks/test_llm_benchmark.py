"""The LLM benchmark, from requests to a labelled score."""

import pytest
from helpers import write_project
from helpers.command import CORRECT
from helpers.llm_server import FakeModel, answer, completion, remark

from benchmarks.llm.__main__ import main


@pytest.fixture
def benchmark(tmp_path, monkeypatch, capsys):
    table = "repo\tcommit\tpath\tcell\tline\tdescription\nme/toy\t0\ta.py\t-\t5\tThe rate is too high.\n"
    write_project(tmp_path, {"me+toy/a.py": CORRECT, "reviewed.tsv": table})
    monkeypatch.setattr("benchmarks.llm.projects.HERE", tmp_path)
    monkeypatch.delenv("MLBUGS_LLM_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["llm", *map(str, arguments), "--local", str(tmp_path)])
        main()
        return capsys.readouterr().out

    return run


def test_answers_are_checked_labelled_and_scored(benchmark, tmp_path):
    assert "faulty line of 100.0%" in benchmark("coverage")
    folder = write_project(tmp_path / "saved", {"files/me+toy/1-a.py.txt": "Audit.\n\n{}"})
    (folder / "files/me+toy/1-a.py.json").write_text(answer(remark(10, "", "a guess")))
    benchmark("requests", folder)
    assert "1 requests in" in benchmark("score", folder)
    server = FakeModel()
    server.replies = [
        completion(answer(remark(5, "lr=0.1)\n", "x"), remark(5, "parameters(), lr=0.1", "high")))
    ]
    try:
        benchmark("ask", folder, "--llm-base-url", server.url)
    finally:
        server.close()
    assert (len(server.requests), len(server.challenges)) == (1, 1)
    assert "| runs | 1 | 1 | 0 | 0 | 0 | 0 | 1 |" in benchmark("score", folder)
    labels = folder / "labels.tsv"
    labels.write_text(labels.read_text().replace("?\thigh", "#2\thigh").replace("\t?\t", "\twrong\t"))
    scored = benchmark("score", folder)
    assert "| runs | 1 | 1 | 1 | 0 | 0 | 0 | 0 |" in scored
    assert "| one file a request | 1 | 0 | 0 | 0 | 0 | 1 | 0 |" in scored
    assert "| runs, dropped: quote | 1 |" in scored
