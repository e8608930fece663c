from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.fixes import parse_yes_or_no
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.values import use
from flake8_mlbugs.rules.base import Report, rule


@rule("MLB710", Level.ERROR)
def bool_as_option_type(program: Program) -> Iterator[Report]:
    """An argparse option has `type=bool`, which reads "False" as true.

    `bool` is applied to the text, and any text but the empty one is true. `--augment False` turns
    augmentation on, so both arms of an ablation are the same run. If the default is false, leaving the
    option out still works, and the finding is a warning. An option that nothing reads is left to MLB711.

    ## Example
    ```python
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--augment", type=bool, default=True)
    ```

    ## Fix
    ```python
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--augment", action=argparse.BooleanOptionalAction, default=True)
    ```

    ## When to ignore
    When the option is never given on a command line. A parser with a converter registered for `bool`,
    and those of jsonargparse and Lightning, are not reported.
    """
    for option, converter in use.converted_by_bool(program):
        yield Report(
            converter,
            f'"{option.flag} False" gives True, since bool is true for any text; use '
            "action=argparse.BooleanOptionalAction, or a converter that reads the word",
            fix=parse_yes_or_no(converter),
            level=Level.WARNING if not option.default and not option.may_be_required else None,
        )
