"""The built extension in code-server, driven by Chromium. Run it with scripts/test-vscode.

The tests are the steps of one sitting, in order. Nothing but the loopback address is reached.
"""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import write_project
from helpers.command import LOOP, SET_UP, markdown_cell, notebook
from helpers.fixtures import REPOSITORY
from playwright.sync_api import expect, sync_playwright

SCREENSHOTS = REPOSITORY / "build/screenshots"
SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "json.schemaDownload.enable": False,
    "chat.disableAIFeatures": True,
    "git.enabled": False,
    "files.autoSave": "off",
    "breadcrumbs.enabled": False,
    "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False,
    "workbench.colorTheme": "Default Light Modern",
    "workbench.editor.enablePreview": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
PROJECT = {
    "model.py": """
        from torch import nn

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.head = nn.Linear(784, 10)

            def forward(self, x):
                return self.head(x).softmax(dim=1)
    """,
    "train.py": """
        import torch
        from model import Net

        model = Net()
        optimizer = torch.optim.Adam(model.parameters())
        for images, labels in loader:
            pixels = images.reshape(64, 28 * 28)
            scores = model(pixels)
            loss = torch.nn.functional.cross_entropy(scores, labels)
            loss.backward()
            optimizer.step()
    """,
}
expect.set_options(timeout=60_000)


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.fail(f"{names[0]} is not on PATH")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = write_project(tmp_path_factory.mktemp("digits", numbered=False), PROJECT)
    cells = markdown_cell("# Training"), SET_UP + "batch = torch.zeros(8, 4)", LOOP
    (root / "loop.ipynb").write_bytes(notebook(*cells))
    return root


@pytest.fixture(scope="module")
def code_server(tmp_path_factory):
    """Its address and password. It has a home of its own, no gallery, and no `mlbugs` on its PATH."""
    home, password = tmp_path_factory.mktemp("home"), secrets.token_hex()
    command = [program("code-server"), "--user-data-dir", home / "data", "--disable-telemetry"]
    folders = [os.path.dirname(command[0]), *os.environ["PATH"].split(os.pathsep)]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {
        "HOME": str(home),
        "PATH": os.pathsep.join(each for each in folders if not Path(each, "mlbugs").exists()),
        "PASSWORD": password,
        "EXTENSIONS_GALLERY": "{}",
    }
    write_project(home, {"data/User/settings.json": json.dumps(SETTINGS)})
    subprocess.run(
        [*command, "--install-extension", REPOSITORY / "dist/mlbugs.vsix"], env=environment, check=True
    )
    command += [
        "--bind-addr=127.0.0.1:0",
        "--disable-update-check",
        "--disable-proxy",
        "--disable-workspace-trust",
    ]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as server:
        try:
            addresses = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            yield next(filter(None, addresses))[0], password
        finally:
            os.killpg(server.pid, signal.SIGTERM)


@pytest.fixture(scope="module")
def page(code_server, project):
    address, password = code_server
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=program("chromium", "chromium-browser", "google-chrome"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
        )
        page = browser.new_page(viewport={"width": 1100, "height": 620})
        page.set_default_timeout(60_000)
        page.request.post(f"{address}/login", form={"password": password})
        page.goto(f"{address}/?folder={project}")
        yield page


@pytest.fixture(autouse=True)
def screenshot(page, request):
    yield
    page.screenshot(path=SCREENSHOTS / f"{request.node.name.removeprefix('test_')}.png")


def pick(page, text, row):
    page.keyboard.press("Control+P")
    page.locator(".quick-input-box input").fill(text)
    if row:
        expect(page.locator(".quick-input-list .monaco-list-row.focused")).to_contain_text(row)
    page.keyboard.press("Enter")
    expect(page.locator(".quick-input-widget")).to_be_hidden()


def run(page, command):
    pick(page, f">{command}", command)


def go_to(page, name, row=None, column=1):
    pick(page, f"{name}:{row}:{column}" if row else name, name)
    expect(page.locator(".tab.active")).to_contain_text(name)
    if row:
        expect(page.locator(f".monaco-editor.focused[data-uri$='{name}']")).to_be_visible()
        expect(page.locator(".statusbar")).to_contain_text(f"Ln {row}, Col {column}")


def problems(page):
    return page.locator(".markers-panel .monaco-list-row")


def hints(page):
    return page.locator(".view-line span[class*='dyn-rule']")


def quick_fix(page, title):
    page.keyboard.press("Control+.")
    expect(page.locator(".action-widget .monaco-list-row.focused")).to_contain_text(title)


def test_a_missing_server_is_explained(page):
    expect(page.get_by_role("treeitem", name="train.py")).to_be_visible()
    go_to(page, "train.py")
    expect(page.locator(".notification-toast", has_text="mlbugs is not installed")).to_contain_text(
        "pip install"
    )


def test_findings_trails_and_shapes(page, project):
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/mlbugs").symlink_to(Path(sys.executable).with_name("mlbugs"))
    page.get_by_role("button", name="Try Again").click()
    run(page, "View: Close Primary Side Bar")
    run(page, "View: Focus Problems")
    expect(problems(page).filter(has_text="MLB020")).to_contain_text("softmax (model.py line 9)")
    expect(problems(page).filter(has_text="model.py[Ln 9")).to_have_count(1)
    expect(hints(page).filter(has_text="[64, 10]")).to_have_count(1)


def test_hover_on_a_value(page):
    go_to(page, "train.py", 8, 6)
    run(page, "Show or Focus Hover")
    expect(page.locator(".monaco-hover:visible")).to_contain_text("probabilities, from softmax")


def test_hover_on_a_finding(page):
    go_to(page, "train.py", 11, 17)
    run(page, "Show or Focus Hover")
    expect(page.locator(".monaco-hover:visible")).to_contain_text("When to ignore")


def test_a_fix_is_offered(page):
    go_to(page, "train.py", 11, 17)
    quick_fix(page, "(changes results)")


def test_the_fix_is_applied(page):
    page.keyboard.press("Enter")
    expect(page.locator(".view-line", has_text="optimizer.zero_grad()")).to_have_count(1)
    expect(problems(page).filter(has_text="MLB001")).to_have_count(0)


def test_an_unsaved_model_clears_the_finding(page):
    expect(problems(page).filter(has_text="MLB020")).to_have_count(1)
    go_to(page, "model.py", 9, 28)
    page.keyboard.press("Shift+End")
    page.keyboard.press("Delete")
    expect(problems(page)).to_have_count(0)


def test_a_notebook(page):
    go_to(page, "loop.ipynb")
    expect(problems(page).filter(has_text="MLB001")).to_have_count(1)
    expect(hints(page).filter(has_text="[8, 4]")).to_have_count(1)


def test_a_fix_in_a_notebook(page):
    problems(page).filter(has_text="MLB001").dblclick()
    expect(page.locator(".monaco-editor.focused")).to_contain_text("optimizer.step()")
    quick_fix(page, "(changes results)")
    page.keyboard.press("Enter")
    expect(page.locator(".view-line", has_text="optimizer.zero_grad()")).to_have_count(1)
    expect(problems(page)).to_have_count(0)


def test_shapes_are_switched_off(page, project):
    go_to(page, "train.py")
    expect(hints(page).filter(has_text="[64, 10]")).to_have_count(1)
    write_project(project, {".vscode/settings.json": '{"mlbugs.shapeHints": false}'})
    expect(hints(page).filter(has_text="[64, 10]")).to_have_count(0)


def test_bad_settings_are_explained(page, project):
    (project / "pyproject.toml").write_text("[tool.mlbugs]\nignor = []\n")
    expect(page.locator(".notification-toast", has_text="did you mean 'ignore'")).to_have_count(1)
    expect(problems(page).filter(has_text="was not checked").first).to_be_visible()
