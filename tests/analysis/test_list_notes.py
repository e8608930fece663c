"""What is done with a list is noted, since its items do not tell of it."""

from helpers import clean

from flake8_mlbugs.core.flow.notes import Extended, ItemPicked
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.engine import analyse, room_to_run
from flake8_mlbugs.session import Session


def run(source):
    session = Session()
    with room_to_run():
        return analyse(session.project(clean(source), "main.py"), session.models)


def test_an_item_that_is_picked_by_a_variable_is_noted():
    program = run("names = [each for each in rows]\nnames[0], names[1:], names[place]")
    assert [(each.owner.names, each.index.names) for each in program.events(ItemPicked)] == [
        (("names",), ("place",))
    ]


def test_both_ways_to_extend_a_list_are_noted():
    program = run("names = []\nnames.extend(first)\nnames += second")
    assert [each.added.names for each in program.events(Extended)] == [("first",), ("second",)]


def test_a_function_that_only_lists_a_folder_is_run():
    assert run("import os\ndef files(root):\n    return os.listdir(root)").calls(Op("os.listdir"))
    assert not run("import os\ndef home():\n    return os.getcwd()").calls(Op("os.getcwd"))
