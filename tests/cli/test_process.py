"""The command as a process: workers, signals, pipes, terminals and start-up."""

import os
import pty
import resource
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from helpers import write_project
from helpers.command import COMMAND, NEVER_CLEARED, SOFTMAX_PROJECT, notebook
from helpers.fixtures import REPOSITORY

# The command with a checker that says when it has started, then takes as long as the test wants.
SLOW_COMMAND = """
import multiprocessing, os, sys, time
from flake8_mlbugs.cli import main, terminal
from flake8_mlbugs.session import Session

def check(*arguments):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(float(os.environ["SECONDS_A_FILE"]))
    return real(*arguments)

real, Session.check_document = Session.check_document, check
terminal.PROGRESS_AFTER_SECONDS = 0
multiprocessing.set_start_method("fork")
main.run()
"""
SPAWNING_COMMAND = """
import multiprocessing
from flake8_mlbugs.cli import main

multiprocessing.set_start_method("spawn")
main.run()
"""


@pytest.fixture
def project(tmp_path):
    files = {f"loop_{number}.py": NEVER_CLEARED for number in range(4)}
    return write_project(tmp_path, {**files, **SOFTMAX_PROJECT, "n.ipynb": notebook(NEVER_CLEARED, "def (")})


def start_slowly(project, *arguments, seconds=60, stderr=subprocess.PIPE):
    return subprocess.Popen(
        [sys.executable, "-c", SLOW_COMMAND, "check", *arguments],
        cwd=project,
        env={**os.environ, "SECONDS_A_FILE": str(seconds), "TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=stderr,
        start_new_session=True,
        # A test run in the background inherits an ignored SIGINT, which a terminal would not give.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_findings_do_not_depend_on_jobs_order_or_working_directory(project):
    names = sorted(str(path) for path in project.glob("*.*") if path.is_file())
    spawning = [sys.executable, "-c", SPAWNING_COMMAND]
    runs = [
        subprocess.run([*command, "check", "--output-format=json", *arguments], cwd=cwd, capture_output=True)
        for command, arguments, cwd in [
            (COMMAND, ["-j1"], project),
            (COMMAND, ["-j3", *reversed(names), *names], project.parent),
            (spawning, ["-j2"], project),
        ]
    ]
    assert runs[0].stdout.count(b'"code"') == 7
    assert {(run.returncode, run.stdout, run.stderr) for run in runs} == {(1, runs[0].stdout, b"")}


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_ctrl_c_ends_quietly(project, jobs):
    process = start_slowly(project, jobs)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    _, err = process.communicate(timeout=30)  # returns only once no worker holds the pipe
    assert (process.returncode, err) == (130, b"")


def test_terminating_the_command_ends_its_workers(project):
    process = start_slowly(project, "-j2")
    process.stdout.readline()
    process.terminate()
    _, err = process.communicate(timeout=30)
    assert (process.returncode, err) == (143, b"")


def test_killing_the_command_ends_its_workers(project):
    process = start_slowly(project, "-j3")
    process.stdout.readline()
    process.kill()
    _, err = process.communicate(timeout=30)  # returns only once no worker holds the pipe
    assert (process.returncode, err) == (-signal.SIGKILL, b"")


def test_a_killed_worker_is_an_error_and_not_a_hang(project):
    process = start_slowly(project, "-j2")
    os.kill(int(process.stdout.readline()), signal.SIGKILL)
    _, err = process.communicate(timeout=30)
    assert process.returncode == 2
    assert err.startswith(b"mlbugs: error: a worker process was killed")


def redirected(project, redirection, *arguments):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, *arguments]
    return subprocess.run(command, cwd=project, capture_output=True)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("check loop_0.py", 1),
        ("check --diff --unsafe-fixes -q loop_0.py", 1),
        ("review --output-format=json", 1),
        ("grade loop_0.py --task task.toml", 1),
        ("rule MLB001", 0),
        ("shapes net.py", 0),
    ],
)
def test_a_closed_pipe_or_stream_ends_quietly(project, arguments, status):
    (project / "task.toml").write_bytes((REPOSITORY / "tests/data/task-v1.toml").read_bytes())
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([*COMMAND, *arguments.split()], cwd=project, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")
    run = redirected(project, ">&-", *arguments.split())
    assert (run.returncode, run.stderr) == (status, b"")


def test_closed_input_or_error_streams_keep_the_status_true(project):
    run = redirected(project, "<&-", "check", "-")
    assert (run.returncode, run.stderr) == (2, b"mlbugs: error: standard input is closed\n")
    assert redirected(project, "2>&-", "check", "net.py").stdout == b"All checks passed!\n"
    for redirection in ("2>&-", "2</dev/null"):
        assert redirected(project, redirection, "check", "--select=nothing").returncode == 2


def test_the_report_can_go_to_a_device_or_a_descriptor(project):
    arguments = ["check", "net.py", "-o", "/dev/stdout"]
    assert redirected(project, "", *arguments).stdout == b"All checks passed!\n"
    (project / "log").write_text("earlier\n")
    redirected(project, ">>log", *arguments)
    assert (project / "log").read_text() == "earlier\nAll checks passed!\n"


@pytest.mark.parametrize("command", ["check", "review"])
def test_a_report_that_cannot_be_written_whole_leaves_the_last_one(project, command):
    (project / "report.txt").write_text("the last report")
    before = sorted(project.iterdir())
    run = subprocess.run(
        [*COMMAND, command, "-o", "report.txt"],
        cwd=project,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (run.returncode, b"the report cannot be written" in run.stderr) == (2, True)
    assert (project / "report.txt").read_text() == "the last report"
    assert sorted(project.iterdir()) == before


def test_progress_shows_on_a_terminal_only(project):
    screen, terminal = pty.openpty()
    process = start_slowly(project, "-j1", seconds=0, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux raises once the other side has closed
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    process.communicate()
    assert b"Checking" in shown
    assert b"/7" in shown
    assert start_slowly(project, "-j1", seconds=0).communicate()[1] == b""


def test_verbose_says_where_a_budget_ran_out(project):
    chain = "".join(f"def f{depth}(x):\n    return f{depth + 1}(x)\n" for depth in range(60))
    (project / "deep.py").write_text(f"import torch\n{chain}f0(torch.ones(1))\n")
    for command in ([*COMMAND, "check"], [sys.executable, "-m", "flake8"]):
        for options, shown in [([], False), (["-v", "-j2"], True)]:
            arguments = [*command, *options, "deep.py", "net.py"]
            log = subprocess.run(arguments, cwd=project, capture_output=True, text=True).stderr
            assert ("deep.py line " in log) == shown, log


def test_a_module_of_the_project_is_never_run(project):
    for name in ("argparse", "json", "logging"):
        (project / f"{name}.py").write_text("raise SystemExit('ran')")
    run = subprocess.run([*COMMAND, "check"], cwd=project, capture_output=True)
    assert (run.returncode, run.stderr) == (1, b"")


def test_an_ascii_stream_gets_escapes(project):
    (project / "变.py").write_text(NEVER_CLEARED)
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    run = subprocess.run([*COMMAND, "check", "变.py"], cwd=project, env=environment, capture_output=True)
    assert (run.returncode, run.stderr) == (1, b"")
    assert rb"\u53d8.py" in run.stdout


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("flake8_mlbugs", {"flake8_mlbugs.session", "flake8_mlbugs.api"}),
        ("flake8_mlbugs.plugin", {"rich", "tomllib", "astroid", "pygls", "flake8_mlbugs.cli"}),
        ("flake8_mlbugs.cli.commands.check", {"rich", "multiprocessing", "astroid", "pygls", "flake8"}),
    ],
)
def test_imports_stay_light(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.split())
