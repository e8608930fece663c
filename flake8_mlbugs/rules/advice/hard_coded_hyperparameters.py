from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.domain import roles
from flake8_mlbugs.domain.events import Constructed, ModelFitted
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.findings import Level
from flake8_mlbugs.queries.paths import Site
from flake8_mlbugs.queries.program import Program
from flake8_mlbugs.queries.syntax import number_passed
from flake8_mlbugs.queries.training import training_loaders, trainings
from flake8_mlbugs.queries.values import Object, split
from flake8_mlbugs.rules.base import Report, rule

_HYPERPARAMETERS = split(
    "learning_rate lr batch_size epochs momentum weight_decay num_train_epochs max_epochs "
    "n_estimators max_depth min_samples_leaf num_leaves n_neighbors C alpha gamma"
)
_OPTAX = (Op("optax.adam"), Op("optax.adamw"), Op("optax.sgd"), Op("optax.rmsprop"))


@rule("MLB822", Level.OPT_IN)
def hard_coded_hyperparameters(program: Program) -> Iterator[Report]:
    """Hyperparameters are literals in the middle of the training code.

    Each experiment then needs an edit, and nothing records which values gave which result. Arguments, a
    config file or named constants keep them in one place that can be logged.

    ## Example
    ```python
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-4)
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## Fix
    ```python
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)
    for x, y in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    ```

    ## When to ignore
    In a short example or a one-off notebook.
    """
    runs = program.shared(trainings)
    if not runs:
        return
    made = [each.at for each in program.events(Constructed) if _is_tuned(each.instance)]
    made += [each.at for each in program.events(ModelFitted)] + program.calls(*_OPTAX)
    made += [each.at for each in program.shared(training_loaders)]
    literals: dict[str, tuple[Site, str]] = {}
    for call in sorted((each for each in made if each.module is program.module), key=lambda each: each.line):
        for name in _HYPERPARAMETERS:
            is_first = name == "learning_rate" and call.name in _OPTAX
            if literal := number_passed(call, name, first=is_first):
                literals.setdefault(name, (literal[0], f"{name}={literal[1]!r}"))
    if len(literals) > 1 or not literals.keys().isdisjoint(("lr", "learning_rate")):
        (at, _), *others = unique = list({each[0].node: each for each in literals.values()}.values())
        yield Report(
            at,
            f"hyperparameters are written into the code ({', '.join(text for _, text in unique[:4])}), so no "
            "run records them; take them from arguments or a config file",
            [(site, f"{text} is here") for site, text in others[:3]],
        )


def _is_tuned(instance: Object) -> bool:
    if instance.cls or not instance.types:
        return False
    return (
        roles.OPTIMIZER in instance.types
        or roles.ESTIMATOR in instance.types
        or instance.types[0].startswith("keras.optimizers.")
        or instance.types[0] in ("lightning.Trainer", "transformers.TrainingArguments")
    )
