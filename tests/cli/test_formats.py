"""What each output format carries, and that the user's text stays text in it."""

import json
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
import yaml
from helpers import write_project
from helpers.command import BUG_LINE, BUG_ROW, LOOP, NEVER_CLEARED, SET_UP, SOFTMAX_PROJECT, mlbugs, notebook
from helpers.fixtures import REPOSITORY

from flake8_mlbugs.cli import formats
from flake8_mlbugs.cli.formats.frames import MAX_LINE_CHARS, frame
from flake8_mlbugs.files.document import Span

ODD_NAME = 'a\n::error::b,c%0A\x1b[31m<&"]]>[red]{0}\u202e.py'


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("GITHUB_WORKSPACE", "CI_PROJECT_DIR", "FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    files = {"loop.py": NEVER_CLEARED, "n.ipynb": notebook(SET_UP, LOOP), **SOFTMAX_PROJECT}
    return write_project(tmp_path, files)


def output(project, name, *arguments):
    return mlbugs("check", "--output-format", name, *arguments, cwd=project).out


def test_full_is_the_default_and_follows_the_trail_into_other_files(project):
    text = mlbugs("check", "train.py", cwd=project).out
    assert text.startswith("MLB020 ")
    assert re.search(r"--> train.py:5:\d+\n(.*\n){2} *5 \| loss = .*\n +\| +\^+\n", text)
    assert re.search(r"note: .*\n *--> net.py:9:\d+\n.*\n *9 \| .*softmax\(dim=1\)\n +\| +-+\n", text)


def test_full_previews_the_fix(project):
    text = output(project, "full", "loop.py")
    assert re.search(r"help: .*unsafe fix.*\n(.*\n)+ *\+ \|     optimizer.zero_grad\(\)\n", text)
    assert "1 unsafe fix available" in text
    assert "[*] 1 fixable with `--fix`." in output(project, "full", "loop.py", "--unsafe-fixes")


def test_concise_has_a_line_for_each_finding(project):
    loop, cell, train, found, *_ = output(project, "concise").splitlines()
    assert loop.startswith(f"loop.py:{BUG_ROW}:5: MLB001 ")
    assert cell.startswith(f"n.ipynb:cell 2:{BUG_ROW - 5}:5: MLB001 ")
    assert train.startswith("train.py:5:")
    assert found == "Found 3 problems."


def test_json_edits_repair_the_file(project):
    [item] = json.loads(output(project, "json", "loop.py"))
    assert (item["filename"], item["cell"], item["severity"]) == (str(project / "loop.py"), None, "error")
    assert item["fix"]["applicability"] == "unsafe"
    [edit] = item["fix"]["edits"]
    lines = NEVER_CLEARED.splitlines(keepends=True)
    start, end = (
        len("".join(lines[: edit[key]["row"] - 1])) + edit[key]["column"] - 1
        for key in ("location", "end_location")
    )
    (project / "loop.py").write_text(NEVER_CLEARED[:start] + edit["content"] + NEVER_CLEARED[end:])
    assert output(project, "json", "loop.py") == "[]\n"


def test_sarif_carries_the_trail_as_related_locations(project):
    [run] = json.loads(output(project, "sarif"))["runs"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["MLB001", "MLB020"]
    loop, cell, train = run["results"]
    related = [one["physicalLocation"] for one in train["relatedLocations"]]
    assert ("net.py", 9) in [(one["artifactLocation"]["uri"], one["region"]["startLine"]) for one in related]
    assert "zero_grad" in loop["fixes"][0]["artifactChanges"][0]["replacements"][0]["insertedContent"]["text"]
    assert cell["locations"][0]["properties"] == {"cell": 2}
    assert "fixes" not in cell


def test_github_paths_start_at_the_workspace(project, monkeypatch):
    loop, cell, train = output(project, "github").splitlines()
    assert loop.startswith(f"::error title=mlbugs (MLB001),file=loop.py,line={BUG_ROW},col=5,")
    line = (project / "n.ipynb").read_text().partition(BUG_LINE)[0].count("\n") + 1
    assert f",file=n.ipynb,line={line}::n.ipynb:cell 2:" in cell
    assert "%0A  note: net.py:9:" in train
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.parent))
    assert f",file={project.name}/loop.py," in output(project, "github")


def test_gitlab_fingerprints_are_unique_and_survive_moved_lines(project):
    (project / "loop.py").write_text(NEVER_CLEARED * 2)
    before = json.loads(output(project, "gitlab", "loop.py"))
    (project / "loop.py").write_text("\n\n" + NEVER_CLEARED * 2)
    after = json.loads(output(project, "gitlab", "loop.py"))
    assert len({item["fingerprint"] for item in before}) == 2
    assert [item["fingerprint"] for item in before] == [item["fingerprint"] for item in after]
    assert after[0]["location"]["path"] == "loop.py"
    assert after[0]["location"]["positions"]["begin"]["line"] == BUG_ROW + 2


def test_junit_has_a_failed_case_for_each_finding(project):
    root = ElementTree.fromstring(output(project, "junit"))
    assert (root.get("tests"), root.get("failures")) == ("3", "3")
    assert [failure.get("type") for failure in root.iter("failure")] == ["MLB001", "MLB001", "MLB020"]
    clean = ElementTree.fromstring(output(project, "junit", "net.py"))
    assert (clean.get("tests"), clean.get("failures")) == ("1", "0")


@pytest.fixture
def odd_project(project):
    source = NEVER_CLEARED.replace(BUG_LINE, f"{BUG_LINE}  # \x1b]0;title\x07 [bold]x[/bold] \x9b")
    (project / ODD_NAME).write_text(source)
    return project


@pytest.mark.parametrize("name", formats.NAMES)
def test_no_format_passes_control_characters_on(odd_project, name):
    text = output(odd_project, name, ODD_NAME)
    assert "MLB001" in text
    assert text.replace("\n", "").isprintable()
    assert "\n::error::b" not in text


def test_an_odd_name_comes_back_intact(odd_project):
    assert json.loads(output(odd_project, "json", ODD_NAME))[0]["filename"] == str(odd_project / ODD_NAME)
    assert json.loads(output(odd_project, "gitlab", ODD_NAME))[0]["location"]["path"] == ODD_NAME
    [result] = json.loads(output(odd_project, "sarif", ODD_NAME))["runs"][0]["results"]
    assert unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == ODD_NAME
    assert '<&"]]>' in ElementTree.fromstring(output(odd_project, "junit", ODD_NAME))[0].get("name")
    [command] = output(odd_project, "github", ODD_NAME).splitlines()
    assert ",file=a%0A%3A%3Aerror%3A%3Ab%2Cc%250A" in command


def test_colour_adds_styles_and_nothing_else(odd_project, monkeypatch):
    plain = output(odd_project, "full")
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = output(odd_project, "full")
    assert coloured != plain
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert "[bold]x[/bold]" in plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert output(odd_project, "full") == plain


def framed(line, word):
    column = line.index(word) + 1
    span = Span("a.py", None, 1, column, 1, column + len(word))
    lines = frame([line], span, context=0, width=1, mark="^", style="")
    return ["".join(text for text, _ in pieces) for pieces in lines][1:3]


def test_carets_line_up_under_tabs_and_wide_characters():
    assert framed("\t损失 = bug()", "bug") == ["1 |     损失 = bug()", "  |            ^^^"]


def test_a_long_line_is_cut_around_the_finding():
    code, carets = framed("x" * 5000 + " bug " + "y" * 5000, "bug")
    assert len(code) < MAX_LINE_CHARS + 10
    assert code.index("bug") == carets.index("^^^")


def test_full_does_not_frame_the_reported_code_twice(project):
    (project / "leak.py").write_text(
        "from sklearn import model_selection, preprocessing\n"
        "x = preprocessing.StandardScaler().fit_transform(x)\n"
        "train, test = model_selection.train_test_split(x)\n"
    )
    text = output(project, "full", "leak.py")
    assert re.findall(r"--> leak.py:(\d)", text) == ["2", "2", "3"]
    assert text.count("fit_transform(x)") == 1


@pytest.mark.parametrize("has_git", [True, False])
def test_sarif_paths_start_at_the_repository_wherever_the_command_runs(tmp_path, monkeypatch, has_git):
    root = write_project(tmp_path / "checkout", {"ml/train.py": NEVER_CLEARED, "top.py": NEVER_CLEARED})
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path if has_git else root))
    if not has_git:
        (root / ".git").rmdir()
    above, below = (
        mlbugs("check", root, "--output-format=sarif", cwd=cwd).json() for cwd in (root, root / "ml")
    )
    assert above == below
    [run] = below["runs"]
    files = [one["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for one in run["results"]]
    assert files == ["ml/train.py", "top.py"]
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == root.as_uri() + "/"


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"check --output-format={name}" for name in ("full", "concise", "junit")),
        *(f"review --output-format={name}" for name in ("text", "markdown", "html")),
        "check --show-files",
        "shapes ::stop-commands::x.py",
    ],
)
def test_no_name_or_source_acts_as_a_workflow_command(tmp_path, arguments):
    source = NEVER_CLEARED.replace("step()", "step()  ##[error]x ##vso[task.complete]") + "x = x[\n::2]\n"
    names = ["::stop-commands::x.py", " \t::error::x.py", "a\n::error::x.py"]
    run = mlbugs(*arguments.split(), cwd=write_project(tmp_path, dict.fromkeys(names, source)))
    assert "stop-commands" in run.out or "x3a:2]" in run.out
    assert [line for line in run.out.splitlines() if line.lstrip().startswith("::")] == []
    assert "##[" not in run.out
    assert "##vso[" not in run.out


def test_the_documented_code_scanning_job_uploads_when_there_are_findings(tmp_path):
    page = (REPOSITORY / "docs/integrations.md").read_text()
    [workflow] = [
        block for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if "upload-sarif" in block
    ]
    [job] = yaml.safe_load(workflow)["jobs"].values()
    assert job["permissions"] == {"actions": "read", "contents": "read", "security-events": "write"}
    root = write_project(tmp_path, {"loop.py": NEVER_CLEARED})
    *steps, upload = job["steps"]
    for command in (step["run"].split() for step in steps if step.get("run", "").startswith("mlbugs")):
        assert mlbugs(*command[1:], cwd=root).status == 0
    [run] = json.loads((root / upload["with"]["sarif_file"]).read_text())["runs"]
    assert [one["ruleId"] for one in run["results"]] == ["MLB001"]
