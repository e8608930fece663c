from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.rules.advice._project import Library, ProjectFacts, ProjectReport, Standing, project_rule


@project_rule("MLB826")
def loose_dependencies(project: ProjectFacts) -> Iterator[ProjectReport]:
    """ML libraries are not pinned, or are imported and not declared.

    Defaults and numerics change between releases, so the same code gives other results, or fails, on a
    later install. An exact version, a commit or a lock file counts as a pin. Nothing is reported where a
    set-up is not understood. It is judged over a whole project, so only `mlbugs review` reports it.

    ## Example
    ```python
    # requirements.txt
    scikit-learn>=1.0
    ```

    ## Fix
    ```python
    # requirements.txt
    scikit-learn==1.5.2
    ```

    ## When to ignore
    In a library, which should allow a range of versions; pin them where it is trained or deployed.
    """
    libraries = project.libraries
    if missing := [each for each in libraries if each.standing is Standing.UNDECLARED]:
        fault = (
            "imported and not declared"
            if project.has_dependency_files
            else "imported, and no dependency file was found"
        )
        yield ProjectReport(
            missing[0].place,
            f"{_listed(missing)} {fault}, so a fresh install may fail or get other versions; "
            "list each with its version in requirements.txt or pyproject.toml",
        )
    if loose := [each for each in libraries if each.standing is Standing.LOOSE]:
        yield ProjectReport(
            loose[0].place,
            f"{_listed(loose)} not pinned, so a later install may give other results; "
            "pin each with ==, or commit a lock file",
        )


def _listed(libraries: list[Library]) -> str:
    return f"{', '.join(each.package for each in libraries)} {'is' if len(libraries) == 1 else 'are'}"
