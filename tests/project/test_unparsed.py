"""A module is spared the parser only if it cannot bind the name."""

import pytest

from flake8_mlbugs.source.modules import SourceModule
from flake8_mlbugs.source.unparsed import may_offer

FUNCTION = "def build(\n    size,\n):\n    net = size\n\n    return net\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "source",
    [
        "net = 1\n",
        "def net():\n    pass\n",
        "@register\nclass net(Base):\n    pass\n",
        "async def net():\n    pass\n",
        "from others import *\n",
        FUNCTION + "if fast:\n    from others import (\n        net,\n    )\n",
        FUNCTION + "# def other():\ntry:\n    import net\nexcept ImportError:\n    pass\n",
        'if fast:\n    text = """\ndef other():\n    """\n    net = 1\n',
    ],
)
def test_a_name_at_the_top_level_is_offered(source, line_end):
    assert may_offer(SourceModule("m.py", source.replace("\n", line_end)), "net")


@pytest.mark.parametrize("source", [FUNCTION, "# net\nnetwork = 'net'\n", "class A:\n\tnet = 1\n"])
def test_a_name_elsewhere_is_not(source):
    module = SourceModule("m.py", source)
    assert not may_offer(module, "net")
    assert not module.is_parsed
