"""A finding that something never happens goes once unseen code may do it, and stays if code only looks on.

The places and the variables come from the proofs that the rules ask for on their own fixtures.
"""

import ast
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import pytest
from helpers.fixtures import programs
from helpers.variants import added, as_written, judge, sample, trees_of

from flake8_mlbugs.core.flow import limits
from flake8_mlbugs.queries.program import Program

TOO_DEEP = "def down0(it): acme.finish(it)\n" + "".join(
    f"def down{n + 1}(it): down{n}(it)\n" for n in range(limits.DEPTH)
)
UNSEEN = {
    "function": ("", "acme.finish({it})"),
    "container": ("", "acme.finish(parts=dict(all=[{it}]))"),
    "callback": ("", "acme.run(lambda: acme.finish({it}))"),
    "holder": ("{own} = acme.Hooks({it})", "{own}.run()"),
    "receiver": ("{own} = acme.Hooks()\n{own}.add({it})", "{own}.run()"),
    "manager": ("{own} = acme.Guard({it})", "with {own}: pass"),
    "iterator": ("{own} = acme.Ticks({it})", "for _ in {own}: pass"),
    "decorator": ("@acme.finishing({it})\ndef {own}(): pass", "{own}()"),
    "generator": ("def {own}():\n    acme.finish({it})\n    yield", "for _ in {own}(): pass"),
    "limit": ("", f"down{limits.DEPTH}({{it}})"),
}
"""What comes after the variable's assignment, and what stands where the missing call belongs."""
ONLOOKERS = {
    "saving": "pickle.dump({it}, open('last.pkl', 'wb'))",
    "logging": "print({it})\nlogging.info('%s', {it})\nacme.log(step={own})",
    "evaluation": "acme.log(score=acme.evaluate('last.pkl'))",
}
NEEDED_EACH_ROUND = {"saving": "acme.save_model({it})", "evaluation": "acme.evaluate({it})"}
"""Unseen code that has the value, but runs too seldom to supply what every iteration needs."""
TAKES_MORE_THAN_A_CALL = {
    **dict.fromkeys(("MLB024", "MLB073", "MLB108", "MLB208"), "the call's result has to be used"),
    **dict.fromkeys(("MLB030", "MLB034"), "only a backward pass in its place would change the verdict"),
    "MLB104": "no call changes a key",
    "MLB825": "a checkpoint is saved after the batches",
    "MLB842": "clipping needs the parameters",
}
"""Rules that ask for a proof of absence, where a bare `acme.finish(value)` beside it may mend nothing."""
SCOPES = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef
LOOPS = ast.For | ast.While


class Absence(NamedTuple):
    code: str
    row: int
    variable: str
    each_round: bool


def path_to(tree, row):
    """The module, and the statements around a line, outermost first."""
    inside = (node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno)
    return [tree, *(node for node in inside if node.lineno <= row <= node.end_lineno)]


def scope_of(path):
    return next(node for node in reversed(path[:-1]) if isinstance(node, SCOPES))


def insert(tree, statement, before="", after=""):
    for node in ast.walk(tree):
        for _, block in ast.iter_fields(node):
            if isinstance(block, list) and statement in block:
                place = block.index(statement)
                block[place : place + 1] = [*added(before), statement, *added(after)]
                return


def variable_for(subject, path):
    """How the code spells the value, on or above the statement's line."""
    nodes = (each for each in ast.walk(scope_of(path)) if isinstance(each, ast.Name | ast.Attribute))
    spelled = {ast.unparse(each) for each in nodes if each.lineno <= path[-1].end_lineno} - {"_"}
    return next((each for name in subject.names for each in (name, f"self.{name}") if each in spelled), None)


@cache
def absences(program):
    """The proofs about a variable that the fixture's own findings may rest on."""
    proofs, never = [], Program.never

    def recording(self, effect, *, of, between):
        if (proof := never(self, effect, of=of, between=between)) and between.anchor.module is self.module:
            proofs.append((self.running_rule, between.anchor.line, of, effect.each_round))
        return proof

    trees = trees_of(program)
    with patch.object(Program, "never", recording):
        judge(program, trees, lambda _: program.files()[program.path.name])
    codes = {code for _, _, code in program.expected()}
    found = {
        Absence(code, row, variable, each_round)
        for code, row, subject, each_round in proofs
        if code in codes and (variable := variable_for(subject, path_to(trees[program.path.name], row)))
    }
    return sorted(found)


def with_unseen_code(program, kind):
    trees = trees_of(program)
    [tree] = trees.values()
    for number, absence in enumerate(absences(program)):
        set_up, call = (each.format(it=absence.variable, own=f"own{number}") for each in UNSEEN[kind])
        path = path_to(tree, absence.row)
        statement, scope = path[-1], scope_of(path)
        if isinstance(statement, LOOPS):
            statement.body[:0] = added(call)
        insert(tree, statement, call, call)
        updated = {each.target for each in ast.walk(scope) if isinstance(each, ast.AugAssign)}
        stores = (
            each.lineno
            for each in set(ast.walk(scope)) - updated
            if isinstance(getattr(each, "ctx", None), ast.Store) and ast.unparse(each) == absence.variable
        )
        if row := max((each for each in stores if each <= absence.row), default=0):
            assignment = path_to(tree, row)[-1]
            if hasattr(assignment, "body"):
                assignment.body[:0] = added(set_up)
            else:
                insert(tree, assignment, after=set_up)
        else:
            scope.body[:0] = added(set_up)
    tree.body[:0] = added("import acme\n" + (TOO_DEEP if kind == "limit" else ""))
    return judge(program, trees)


@cache
def supplied_by_a_plain_call(program):
    """Less the findings that only move, as they do when the new call is a second use of a random key."""
    before, after = as_written(program).found, with_unseen_code(program, "function").found
    codes = {each.code for each in absences(program)} - {code for _, _, code in after - before}
    return {each for each in before - after if each[2] in codes}


SCRIPTS = [each for each in programs() if each.path.suffix == ".py" and each.expected()]


@pytest.mark.parametrize("program", sample(SCRIPTS, 50), ids=lambda each: each.label)
def test_each_kind_of_unseen_code_may_supply_the_call(program):
    codes = {each.code for each in absences(program)}
    supplied = supplied_by_a_plain_call(program) if codes else set()
    assert codes - set(TAKES_MORE_THAN_A_CALL) <= {code for _, _, code in supplied}
    if supplied:
        kept = {
            kind: sorted(supplied & with_unseen_code(program, kind).found)
            for kind in UNSEEN
            if kind != "function"
        }
        assert not {kind: each for kind, each in kept.items() if each}


@pytest.mark.parametrize("program", sample(SCRIPTS, 50), ids=lambda each: each.label)
def test_periodic_saving_logging_and_evaluation_hide_nothing(program):
    trees = trees_of(program)
    [tree] = trees.values()
    codes = {each.code for each in absences(program)}
    for number, absence in enumerate(absences(program)):
        if loops := [node for node in path_to(tree, absence.row) if isinstance(node, LOOPS)]:
            each_round = all(each.each_round for each in absences(program))
            work = [*ONLOOKERS.values(), *(NEEDED_EACH_ROUND.values() if each_round else ())]
            counter, periodic = added(f"own{number} += 1\nif own{number} % 50 == 0: pass")
            periodic.body = added("\n".join(work).format(it=absence.variable, own=f"own{number}"))
            loops[-1].body += [counter, periodic]
            insert(tree, loops[-1], before=f"own{number} = 0")
    if codes:
        tree.body[:0] = added("import acme, logging, pickle")
        after = judge(program, trees)
        assert not {each for each in as_written(program).found - after.found if each[2] in codes}
