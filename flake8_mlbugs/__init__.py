"""Finds the machine-learning bugs that never crash.

The names in `__all__` are the whole public API. They load on first use, since flake8 imports this package.
"""

__version__ = "0.2.0"
__all__ = [
    "LLM",
    "Activity",
    "Check",
    "Diagnostic",
    "Explanation",
    "Fault",
    "Gap",
    "Grade",
    "Note",
    "Opinion",
    "Remark",
    "Repair",
    "Replacement",
    "Span",
    "Task",
    "UsageError",
    "check_paths",
    "check_source",
    "explain_paths",
    "explain_source",
    "grade_file",
    "grade_source",
    "load_task",
]


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext flake8_mlbugs`."""
    from flake8_mlbugs.ipython.extension import load

    load(shell)


def unload_ipython_extension(shell: object) -> None:
    from flake8_mlbugs.ipython.extension import unload

    unload(shell)


TYPE_CHECKING = False  # nothing may be imported before `__main__` has cleaned the import path
if TYPE_CHECKING:
    from flake8_mlbugs.api import (
        LLM,
        Activity,
        Check,
        Diagnostic,
        Explanation,
        Fault,
        Gap,
        Grade,
        Note,
        Opinion,
        Remark,
        Repair,
        Replacement,
        Span,
        Task,
        UsageError,
        check_paths,
        check_source,
        explain_paths,
        explain_source,
        grade_file,
        grade_source,
        load_task,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from flake8_mlbugs import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
