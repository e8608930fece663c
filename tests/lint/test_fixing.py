"""Every fix that a rule offers works, and one that does not is never applied."""

from collections import Counter

import pytest
from helpers import lint, lint_file, write_project
from helpers.command import mlbugs
from helpers.fixtures import programs
from helpers.linting import PROGRAMS

from flake8_mlbugs.files.document import apply_edits
from flake8_mlbugs.files.script import Script
from flake8_mlbugs.findings import Edit, Finding, Fix, Level, Location
from flake8_mlbugs.lint.fixing import apply_fixes
from flake8_mlbugs.session import Session


@pytest.mark.parametrize("program", [one for one in programs() if one.expected()], ids=lambda one: one.label)
def test_fixes_on_fixtures_parse_clear_their_finding_and_are_idempotent(program, tmp_path):
    files = {name: source.encode() for name, source in program.files().items()}
    root = write_project(tmp_path, files)
    select = sorted({code for _, _, code in program.expected()})
    scripts = [root / name for name in files if name.endswith(PROGRAMS)]
    offered = 0
    for path in scripts:
        original, findings = path.read_bytes(), lint_file(path, select=select)
        for finding in (one for one in findings if one.fix):
            offered += 1
            where = f"{path.name}:{finding.location.row}: {finding.code}"
            path.write_bytes(Session().load(str(path)).edited(finding.fix.edits))
            assert not Session().load(str(path)).problems, where
            before, after = (
                Counter(one.code for one in found) for found in (findings, lint_file(path, select=select))
            )
            assert after[finding.code] < before[finding.code], f"{where} is still there after its fix"
            assert after.total() < before.total(), f"{where} is traded for {after - before}"
            path.write_bytes(original)
    if offered:
        fix = [
            "check",
            "--fix",
            "--unsafe-fixes",
            "--extend-select",
            ",".join(select),
            "--output-format=json",
        ]
        left = mlbugs(*fix, cwd=root).json()
        assert [item for item in left if item["fix"]] == []
        fixed = [path.read_bytes() for path in scripts]
        assert mlbugs(*fix, cwd=root).json() == left
        assert [path.read_bytes() for path in scripts] == fixed


def fix_with(edit, *, safe=True, unsafe=False):
    """Fix a source in which the word "bug" is a finding that `edit` claims to repair."""

    def examine(document):
        place = Location("a.py", 1, 1, 1, 4)
        bug = Finding("MLB001", "bug", "bug", Level.ERROR, place, fix=Fix("repair", (edit,), safe))
        other = bug._replace(code="MLB002", fix=None)
        return [bug] * document.source.count("bug") + [other] * document.source.count("other")

    document = Script("a.py", b"bug()  # why\n")
    return apply_fixes(document, examine(document), examine, unsafe=unsafe).data


def test_a_safe_fix_needs_no_permission():
    edit = Edit(1, 1, 1, 4, "fine")
    assert fix_with(edit) == fix_with(edit, safe=False, unsafe=True) == b"fine()  # why\n"
    assert fix_with(edit, safe=False) is None


@pytest.mark.parametrize(
    "edit",
    [
        Edit(1, 1, 1, 4, "def"),
        Edit(1, 1, 1, 1, "pass\n"),
        Edit(1, 1, 1, 4, "other"),
        Edit(1, 1, 2, 1, "fine()\n"),
        Edit(7, 1, 7, 1, "fine"),
    ],
    ids=["syntax-error", "finding-stays", "new-finding", "comment-lost", "outside"],
)
def test_a_fix_that_does_not_prove_itself_is_dropped(edit):
    assert fix_with(edit) is None


@pytest.mark.parametrize(
    ("text", "edits", "expected"),
    [
        ("a\r\nb", [Edit(3, 1, 3, 1, "c\n")], "a\r\nb\r\nc"),
        ("a\nb", [Edit(2, 2, 2, 2, "\nc")], "a\nb\nc"),
        ("a\nb", [Edit(2, 1, 3, 1, "")], "a"),
        ("é(b)\n", [Edit(1, 4, 1, 4, ", c"), Edit(1, 1, 1, 2, "f")], "f(b, c)\n"),
    ],
)
def test_apply_edits(text, edits, expected):
    assert apply_edits(text, edits) == expected


def test_overlapping_edits_are_refused():
    with pytest.raises(ValueError, match="overlap"):
        apply_edits("abcd\n", [Edit(1, 1, 1, 3, ""), Edit(1, 2, 1, 4, "")])


def fix_counting(source, examine):
    examined = []

    def counted(document):
        examined.append(document)
        return examine(document)

    document = Script("a.py", source.encode())
    return apply_fixes(document, examine(document), counted, unsafe=True), len(examined)


REPAIRS = {"bug": "first()\nfine", "stays": "stays", "trades": "other", "breaks": "def"}


def by_word(document):
    """Each line is a finding, whose word says what its fix does."""
    found = []
    for row, line in enumerate(document.source.split("\n"), 1):
        word, place = line.removesuffix("()"), Location("a.py", row, 1, row, 2)
        if word in REPAIRS:
            fix = Fix("repair", (Edit(row, 1, row, len(word) + 1, REPAIRS[word]),), True)
            found.append(Finding("MLB001", "bug", "bug", Level.ERROR, place, fix=fix))
        elif word == "other":
            found.append(Finding("MLB002", "other", "other", Level.ERROR, place))
    return found


@pytest.mark.parametrize("bad", ["", "stays()\n", "trades()\n", "breaks()\n", "stays()\ntrades()\n"])
@pytest.mark.parametrize("size", [10, 200])
def test_the_number_of_analyses_does_not_grow_with_the_fixes(bad, size):
    source = f"bug()\n{bad}" * size if "breaks" not in bad else "bug()\n" * size + bad
    fixed, analyses = fix_counting(source, by_word)
    assert fixed.data.decode() == source.replace("bug()", "first()\nfine()")
    assert fixed.applied == size
    assert analyses <= (8 if "breaks" in bad else 4)


def test_a_real_file_with_many_findings_is_analysed_once_for_each_rule(tmp_path):
    function = (
        "def train{}(model, optimizer, loader):\n    total = 0\n    for x in loader:\n"
        "        loss = model(x).sum()\n        loss.backward()\n"
        "        optimizer.step()\n        total += loss\n"
    )
    source = "import torch\n" + "".join(map(function.format, range(20)))
    fixed, analyses = fix_counting(source, lambda document: lint(document.source))
    assert (fixed.applied, fixed.findings, analyses) == (40, [], 2)


def test_a_bad_fix_does_not_hold_up_a_good_one_in_the_same_place():
    def examine(document):
        stuck = by_word(Script("a.py", b"stays()\n"))[0]
        stuck = stuck._replace(fix=Fix("nothing", (Edit(1, 1, 1, 1, ""),), True))
        return [stuck, *by_word(document)]

    assert fix_counting("bug()\n", examine)[0].data == b"first()\nfine()\n"
