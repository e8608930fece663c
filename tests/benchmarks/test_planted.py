"""A planted bug counts only if the edit adds its code, in the edited file or in one that reads it."""

import pytest
from helpers import write_project

from benchmarks.common import read_rows
from benchmarks.planted.__main__ import TABLES, main

FILES = {
    "pyproject.toml": "",
    "net.py": "from torch import nn\nnet = nn.Sequential(nn.Linear(4, 2), nn.Identity())\n",
    "train.py": """
        import torch
        from net import net
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        for x, y in batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(x), y).backward()
            optimizer.step()
    """,
}


@pytest.fixture
def run(tmp_path):
    write_project(tmp_path / "owner+name", FILES)

    def run(*rows):
        lines = [
            "repo\tcommit\tnote\tpath\tline\told\tnew\tcodes",
            *(f"owner/name\t0\twhy\t{row}" for row in rows),
        ]
        (table := tmp_path / "bugs.tsv").write_text("\n".join(lines))
        return main(["--table", str(table), "--local", str(tmp_path), "--min-recall", "1"])

    return run


def test_bugs_are_counted_and_the_project_stays_as_it_is(run, tmp_path, capsys):
    before = {each: each.read_bytes() for each in tmp_path.rglob("*.py")}
    found = ["train.py\t5\t*\tpass\tMLB001", "net.py\t2\tIdentity()\tSoftmax(dim=1)\tMLB020"]
    assert run(*found) == 0
    assert run(*found, "train.py\t7\t$\t  # no bug\tMLB001") == 1
    output = capsys.readouterr().out
    assert "| bugs | 2 | 3 |" in output and "missed MLB001: owner/name/train.py:7" in output
    assert before == {each: each.read_bytes() for each in before}


@pytest.mark.parametrize(
    "row", ["net.py\t2\tabsent\tx\tMLB020", "net.py\t9\t*\tx\tMLB020", "no.py\t1\t*\tx\tMLB020"]
)
def test_a_row_that_does_not_fit_fails_the_run(run, row, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(row)
    assert "owner/name" in capsys.readouterr().err


def test_every_row_names_a_commit():
    rows = [row for table in TABLES for row in read_rows(table)]
    assert rows and all(len(row["commit"]) == 40 for row in rows)
