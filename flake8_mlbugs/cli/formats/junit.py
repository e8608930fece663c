"""JUnit XML: a suite for each file with findings, and a failed case for each finding."""

from __future__ import annotations

from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from flake8_mlbugs.cli.formats.outcome import Outcome, place, shown_path, trail
from flake8_mlbugs.escaping import printable


def write(outcome: Outcome, stream: TextIO) -> None:
    failures = len(outcome.diagnostics)
    root = Element("testsuites", _totals("mlbugs", failures))
    for result in outcome.results:
        if not result.diagnostics:
            continue
        path = printable(shown_path(result.path))
        suite = SubElement(root, "testsuite", _totals(path, len(result.diagnostics)))
        for one in result.diagnostics:
            where = printable(place(one.span))
            # Viewers merge cases of one name, so the name holds the place.
            case = SubElement(suite, "testcase", name=f"{one.code} {where}", classname=path, file=path)
            if one.span.cell is None:
                case.attrib.update(line=str(one.span.row), column=str(one.span.column))
            failure = SubElement(case, "failure", message=printable(one.message), type=one.code)
            failure.text = "\n".join(map(printable, [f"{where}: {one.message}", *trail(one)]))
    if not failures:  # some CI servers fail a report that holds no test
        suite = SubElement(root, "testsuite", _totals("mlbugs", 0))
        SubElement(suite, "testcase", name="No problems found", classname="mlbugs")
    indent(root)
    # ASCII with character references is valid UTF-8, whatever the stream's encoding.
    stream.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n')


def _totals(name: str, failures: int) -> dict[str, str]:
    return {"name": name, "tests": str(failures or 1), "failures": str(failures), "errors": "0"}
