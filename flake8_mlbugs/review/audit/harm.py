"""How much each rule's bug costs the person who trusts the run."""

from __future__ import annotations

from typing import NamedTuple


class Harm(NamedTuple):
    name: str
    reason: str
    numbers: str
    """Of its rules' codes."""


HARMS = (
    Harm(
        "wrong-score",
        "The score is wrong, and it is what would reveal any other fault.",
        "040 043 051 052 053 054 055 056 057 059 061 062 064 080 081 082 083 084 206 209 "
        "085 086 087 701 702 703 704 705 706 "
        "501 502 508 "
        "112 707",
    ),
    Harm(
        "wrong-model",
        "The model learns something else, or nothing, and the run ends as if all were well.",
        "001 002 003 004 008 010 011 013 015 016 017 020 023 024 026 027 028 030 035 036 037 038 041 044 045 "
        "048 049 060 065 070 071 074 401 102 104 108 110 111 201 202 203 204 205 207 "
        "708 709 301 303 305 310 411 412 413 414 415 "
        "503 505 507 "
        "601 602 603 612 710",
    ),
    Harm(
        "crash",
        "The run stops with an error, so no wrong result is believed.",
        "012 014 022 031 032 033 039 046 101 103 105 106",
    ),
    Harm(
        "weaker-training",
        "The model still learns, though less well or less steadily.",
        "005 006 007 009 021 025 029 047 066 067 069 072 073 075 076 "
        "313 402 403 404 405 107 302 304 306 307 308 309 311 312 410 "
        "504 506 509 "
        "604 610 611 613",
    ),
    Harm("slight-bias", "The score is a little off, and conclusions seldom change.", "050 058 063 068"),
    Harm("waste", "The results are right, and cost more time or memory.", "034 042 109 208"),
    Harm("unproven", "Nothing shows that the result holds on new data.", "840 841"),
    Harm("unrepeatable", "The result cannot be had again.", "820 821 824 825 826"),
    Harm("untuned", "Training may go better with a change.", "406 711 808 842 843 844 845 846"),
    Harm("unrecorded", "Runs are hard to compare later.", "822 823"),
    Harm("slow", "The run could be faster, or is timed wrongly.", "801 802 803 804 805 806 807"),
    Harm("not-checked", "The code was not read, so its harm is unknown.", "900 901 902 903 904"),
)
"""The gravest first. Bugs come before advice."""
HARM_OF = {f"MLB{number}": harm for harm in HARMS for number in harm.numbers.split()}
