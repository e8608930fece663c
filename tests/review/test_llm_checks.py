"""What happens to a model's remarks in a review, and how its requests are sent."""

import threading

import pytest
from helpers import write_project
from helpers.command import CORRECT, NEVER_CLEARED, SET_UP, mlbugs
from helpers.llm_server import answer, completion, failure, refutation, remark

from flake8_mlbugs.engine.reach import Deed
from flake8_mlbugs.review.llm.checks.contradictions import contradiction
from flake8_mlbugs.review.llm.checks.quotes import quoted
from flake8_mlbugs.review.llm.context.listing import read_back

ON_THE_STEP = remark(9, "optimizer.step()")
MANY = {f"{name}.py": f"{CORRECT}{name} = 1" for name in "abcde"}


@pytest.fixture
def review(tmp_path, server):
    def run(files, *options, remarks=(), kind="json"):
        if remarks:
            server.replies = [completion(answer(*remarks))]
        options = "--llm", "--llm-base-url", server.url, f"--output-format={kind}", *options
        done = mlbugs("review", *options, cwd=write_project(tmp_path, files))
        return done.json()["llm"] if kind == "json" else done

    return run


@pytest.mark.parametrize(
    ("file", "line", "quote", "is_there"),
    [
        ("src/a.py", "3", "loss = f(x,", True),
        ("a.py", "3", "3|  loss=f( x,\n4| y)", True),
        ("./b.ipynb", "cell 2 line 1", "a = 1", True),
        ("a.py", "4", "loss = f(x,", False),
        ("a.py", "3", "loss = g(x,", False),
        ("a.py", "3", "loss", False),
        ("a.py", "3", "", False),
        ("a.py", "3", "y)  # the labels", False),
        ("", "3", "loss = f(x,", False),
        ("c.py", "3", "loss = f(x,", False),
    ],
)
def test_the_quote_must_be_on_the_cited_line(file, line, quote, is_there):
    listing = {"src/a.py": {"3": "loss = f(x,", "4": "    y)  # the labels"}, "b.ipynb": {"2:1": "a = 1"}}
    assert bool(quoted(listing, file, line, quote)) is is_there


@pytest.mark.parametrize(
    ("message", "deed"),
    [
        ("`zero_grad` is missing.", Deed.CLEARING),
        ("optimizer.zero_grad() is never called, so gradients pile up between batches", Deed.CLEARING),
        ("Gradients are never cleared.", Deed.CLEARING),
        ("There is no call to model.eval(), so dropout stays on.", Deed.EVAL_MODE),
        ("Missing scheduler.step()", Deed.SCHEDULING),
        ("zero_grad() is not called for the last batch", None),
        ("When a batch is skipped, zero_grad() is not called", None),
        ("zero_grad() runs between backward and step", None),
        ("There is no evaluation set", None),
        ("no_grad hides that the loss is missing a term", None),
    ],
)
def test_only_a_plain_claim_of_absence_is_contradicted(message, deed):
    assert contradiction(message, set(Deed)) is deed
    assert contradiction(message, set()) is None


SECOND_OPTIMIZER = CORRECT.replace("for x", "other = torch.optim.SGD(nn.Linear(2, 2).parameters())\nfor x")
EVALUATION = SET_UP + "model.eval()\nfor x, y in test_batches:\n    hits = model(x).argmax(1) == y\n"
BOTH_WAYS = (
    ("def run(x):\n    return model(x)\n" + CORRECT + EVALUATION.removeprefix(SET_UP))
    .replace("y(model(x)", "y(run(x)")
    .replace("= model(x)", "= run(x)")
)


@pytest.mark.parametrize(
    ("source", "quote", "message", "stands"),
    [
        (CORRECT, "loss.backward()", "zero_grad is missing", False),
        (NEVER_CLEARED, "loss.backward()", "zero_grad is missing", True),
        (
            NEVER_CLEARED + "    if y.any():\n        model.zero_grad()\n",
            "loss.backward()",
            "no zero_grad",
            True,
        ),
        (SECOND_OPTIMIZER + "    other.step()\n", "loss.backward()", "zero_grad is missing", True),
        (EVALUATION, "hits = model(x)", "model.eval() is never called", False),
        (EVALUATION, "hits = model(x)", "torch.no_grad() is missing", True),
        (EVALUATION.replace(".eval()", ".cpu()"), "hits = model(x)", "model.eval() is never called", True),
        (BOTH_WAYS, "return model(x)", "model.eval() is never called", True),
    ],
    ids=range(8),
)
def test_a_remark_falls_only_to_what_was_seen_on_every_path(review, server, source, quote, message, stands):
    line = next(number for number, text in enumerate(source.split("\n"), 1) if quote in text)
    llm = review({"a.py": source}, remarks=[remark(line, quote, message)])
    assert (len(llm["files"][0]["remarks"]), len(server.challenges)) == (stands, stands)
    assert [each["check"] for each in llm["dropped"]] == ([] if stands else ["fact"])


@pytest.mark.parametrize(
    ("reply", "cross_checked"),
    [
        (completion(refutation()), [True]),
        (completion(refutation(10, "optimizer.zero_grad()")), []),
        (completion(refutation(10, "a line that is not there")), [False]),
        (completion("No."), [False]),
        (failure(403), [False]),
    ],
    ids=range(5),
)
def test_a_second_request_may_refute_a_remark(review, server, reply, cross_checked):
    server.refutations = [reply]
    [file] = review({"a.py": CORRECT}, remarks=[ON_THE_STEP])["files"]
    assert [each["cross_checked"] for each in file["remarks"]] == cross_checked
    assert (file["dropped"], file["error"]) == (1 - len(cross_checked), None)


def test_the_second_request_is_short_and_holds_the_evidence(review, server):
    filler = "".join(f"a{n} = {n}  # {'and so ' * 15}\n" for n in range(150))
    cited = remark(9, "optimizer.step()", evidence=[{"file": "a.py", "line": 90}])
    review({"a.py": CORRECT + filler + "optimizer.defaults = {}\n"}, remarks=[cited])
    [challenge] = (each["messages"][1]["content"] for each in server.challenges)
    assert (
        {"9", "90", "161"}
        < read_back(challenge)["a.py"].keys()
        < read_back(server.questions()[0])["a.py"].keys()
    )
    assert len(challenge) < 6500


def test_every_format_marks_a_remark_and_frames_it_redacted(review):
    files = {"a.py": CORRECT + "password = 'hunter2' # <b>```\n"}
    for kind in ("text", "markdown", "html"):
        run = review(files, remarks=[ON_THE_STEP | {"severity": "error"}], kind=kind)
        section = run.out.partition("may be wrong")[2]
        assert (run.status, "hunter2" in section) == (0, False)
        assert all(each in section for each in ("the log can see zero", "loss.backward()", "[redacted]"))
    assert "<b>" not in section.partition("Inventory")[0]
    assert {"line": 8, "text": "    loss.backward()"} in review({})["files"][0]["remarks"][0]["frame"]


def test_the_dry_run_is_what_is_sent(review, server, tmp_path):
    review({"a.py": CORRECT})
    review({}, "--llm-dry-run=.out", kind="text")
    [request] = server.requests
    sent = "\n\n".join(each["content"] for each in request["messages"])
    assert (tmp_path / ".out/001-a.txt").read_bytes() == sent.encode()


def test_a_review_resumes_from_the_cache_and_counts_its_tokens(review, server):
    good = completion(answer(), usage={"prompt_tokens": 100, "completion_tokens": 7})
    server.replies = [good, good, failure(402), good]
    first = review(MANY, "--llm-jobs=1")
    assert [each["error"] is None for each in first["requests"]] == [True, True, False, False, False]
    run = review({}, kind="text")
    assert "(tier 2: 5 of 5 requests answered, 321 tokens)" in run.out
    assert "2 more answers came from the cache" in run.out
    assert review({"a.py": MANY["a.py"] + "0"})["usage"]["requests"] == 1
    assert review({}, "--llm-no-cache")["usage"]["requests"] == 5


def test_requests_go_a_few_at_a_time(review, server):
    together, seen = threading.Barrier(2, timeout=20), []

    def in_pairs(handler):
        seen.append(len(server.requests))
        together.wait()
        handler.give(completion(answer()))

    server.replies = [completion(answer()), in_pairs]
    assert all(each["error"] is None for each in review(MANY, "--llm-jobs=2")["requests"])
    assert max(seen[:2]) == 3


def test_the_cap_on_files_is_reported_and_bugs_go_first(review):
    llm = review({"a.py": CORRECT, "z.py": NEVER_CLEARED}, "--llm-max-files=1")
    assert ([each["file"] for each in llm["files"]], llm["over_cap"]) == (["z.py"], ["a.py"])
    assert llm["not_sent"] == [{"file": "a.py", "reason": "file-cap", "names": []}]


def test_cross_checks_count_towards_the_cap_on_size(review, server):
    source = CORRECT + "".join(f"a{n} = {n}  # {'and so ' * 15}\n" for n in range(45))
    remarks = [remark(9, "optimizer.step()", f"claim {n}") for n in range(12)]
    [file] = review({"a.py": source}, "--llm-max-tokens=5500", remarks=remarks)["files"]
    sent = [
        each["content"] for request in server.requests + server.challenges for each in request["messages"]
    ]
    assert sum(map(len, sent)) <= 2.5 * 5500
    assert {each["cross_checked"] for each in file["remarks"]} == {True, False}


def test_workers_find_the_same_runs(review):
    assert review(MANY, "-j2")["requests"] == review({}, "-j1")["requests"]
