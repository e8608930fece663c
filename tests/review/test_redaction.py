"""What is taken out of code before it is sent. Every secret here is made up."""

import json
import random
import string
import subprocess
import sys

import pytest
from helpers import write_project
from helpers.command import CORRECT, mlbugs, notebook
from helpers.fixtures import REPOSITORY

from flake8_mlbugs.review.llm.redaction import Redactor

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
TOKENS = {
    "hugging-face": ("hf_", string.ascii_letters, 34),
    "wandb": ("", HEX, 40),
    "wandb-v1": ("wandb_v1_", ALNUM + "_", 77),
    "kaggle": ("", HEX, 32),
    "aws-id": ("AKIA", string.ascii_uppercase + "234567", 16),
    "google": ("AIza", ALNUM + "_-", 35),
    "azure": ("", ALNUM + "+/", 86),
    "openai": ("sk-proj-", ALNUM + "_-", 48),
    "github": ("ghp_", ALNUM, 36),
    "slack": ("xoxb-1234-5678-", ALNUM, 24),
}
PLACES = ["use('@')", "# it was @ last week", 'x = """\nrun with @\n"""', "x = f'{a} @'", "xs = ['a', '@']"]


def made_up(kind, seed=0):
    prefix, letters, length = TOKENS[kind]
    return prefix + "".join(random.Random(seed).choices(letters, k=length))


@pytest.mark.parametrize("kind", TOKENS)
def test_a_token_is_known_by_its_look_wherever_it_stands(kind):
    for seed in range(20):
        token = made_up(kind, seed)
        source = PLACES[seed % len(PLACES)].replace("@", token)
        assert Redactor(source).code() == source.replace(token, "[redacted]")


@pytest.mark.parametrize(
    "source",
    [
        "password = '@@'",
        "DB_PASSWORD: str = '@@'  # pragma: allowlist secret",
        "connect(user='me', password='@@', api_key='@@')",
        "os.environ['WANDB_API_KEY'] = '@@'",
        "os.environ['KAGGLE_KEY'] = '@@'",
        "os.getenv('HF_TOKEN', '@@')",
        "parser.add_argument('--hf-token', type=str, default='@@')",
        "client(aws_secret_access_key=\n    '@@')",
        "SECRET = (\n    '@@'\n)",
        "config = {'token': '@@', 'lr': 'high'}",
        'text = \'{"password": "@@"}\'',
        "# password = '@@'",
        "# password: @@",
        "wandb.login(key='@@')",
        "get(url, auth=('me', '@@'))",
        "url = 'postgresql://me:@@@db.invalid/runs'",
        "url = 'redis://:@@@db.invalid'",
        "url = 'https://x.invalid/a.csv?sv=1&sig=@@'",
        "dsn = 'Server=db;Pwd=@@;'",
        "os.system('hf auth login --token @@')",
    ],
)
@pytest.mark.parametrize("secret", ["hunter2", "9p@ss!w0rd$"])
def test_a_password_is_known_by_its_place(source, secret):
    assert Redactor(source.replace("@@", secret)).code() == source.replace("@@", "[redacted]")


def test_a_private_key_goes_and_the_lines_stay():
    body = [made_up("azure", seed)[:64] for seed in range(3)] + ["c2hvcnQgbGluZQ=="]
    kind = "RSA PRIVATE KEY"
    source = "\n".join([f'pem = """-----BEGIN {kind}-----', *body, f'-----END {kind}-----"""', "x = 1"])
    assert Redactor(source).code().split("\n")[1:5] == ["[redacted]"] * 4


@pytest.mark.parametrize(
    "source",
    [
        "tokenizer_name = 'bert-base-uncased'\ntokenizer.pad_token = '[PAD]'",
        "load('sentence-transformers/all-MiniLM-L6-v2', token=os.environ['HF_TOKEN'])",
        "class TokenHead:\n    '''Its docstring.'''\nclass TokenTail:\n    name = 'tail'",
        "columns = ['token', 'label']\nsort(key='loss')",
        "url = f'https://{user}:{password}@host:8080/a'",
        "AutoModelForSequenceClassificationWithLMHead2.from_pretrained(name)",
        *(path.read_text() for path in sorted((REPOSITORY / "examples/tasks").glob("*.py"))),
    ],
    ids=lambda source: source[:20],
)
def test_ordinary_code_is_left_alone(source):
    assert Redactor(source).code() == source


@pytest.mark.parametrize(
    "config",
    [
        "db:\n  password: hunter2\n",
        "password: hunter2  # it is hunter2\n",
        "- api-key: 'hunter2'\n",
        "db: {user: me, password: hunter2, port: 1}\n",
        "password: |\n  hunter2\n",
        "credentials:\n  me: hunter2\n",
        "secrets:\n- hunter2\n",
        "env:\n  - WANDB_API_KEY=hunter2\n",
        "uri: postgres://me:hunter2@host/db\n",
        "token: ${oc.env:TOKEN,hunter2}\n",
        "# password: hunter2\n",
        '{"a": 1, "hub_token": "hunter2"}\n',
        '{\n  "password":\n    "hunter2",\n',
        'wandb.api_key = "hunter2"\n',
        'password = """\nhunter2\n"""\n',
    ],
)
def test_a_secret_in_a_config_needs_no_quotes(config):
    redacted = Redactor(config + "lr: 0.1\n", is_config=True).code()
    assert ("hunter2" in redacted, redacted.count("\n")) == (False, config.count("\n") + 1)
    assert redacted.endswith("\nlr: 0.1\n")


def test_ordinary_settings_are_left_alone():
    config = (
        "max_tokens: 512\npad_token: '<pad>'\nimage_key: rgb\ntoken: ${oc.env:HF_TOKEN}\npassword: null\n"
    )
    assert Redactor(config, is_config=True).code() == config


def test_no_request_holds_a_secret(tmp_path, server):
    token = made_up("hugging-face")
    source = CORRECT + f"cache['{token}'] = torch.zeros(3)\nlogin('{token}')\n"
    files = {"a.py": source, "n.ipynb": notebook(f"%env HF_TOKEN={token}", source), "t.toml": "xp = 1"}
    root = write_project(tmp_path, files)
    for command in (["review"], ["grade", "a.py", "--task=t.toml"]):
        mlbugs(*command, "--llm", "--llm-base-url", server.url, cwd=root)
    assert len(server.requests) == 3
    assert token not in json.dumps(server.requests)
    assert "12|login('[redacted]')" in server.questions()[-1]


def test_the_library_tries_no_secret_on_its_service():
    """The hook stops a look-up or a connection before it is made."""
    program = """if True:
        import os, sys
        reaching = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
        sys.addaudithook(lambda event, _: event in reaching and os._exit(9))
        from flake8_mlbugs.review.llm.redaction import Redactor
        print(Redactor(sys.stdin.read()).code().count("[redacted]"))
    """
    source = "".join(f"use('{made_up(kind)}')\n" for kind in TOKENS)
    run = subprocess.run([sys.executable, "-c", program], input=source, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, f"{len(TOKENS)}\n")
