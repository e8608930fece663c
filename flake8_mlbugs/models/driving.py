"""The calls that mark code as training, fitting or evaluating a model, before it is run."""

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles
from flake8_mlbugs.source.triage import ML_LIBRARIES

registry.SHIPPED.driving_calls.update(
    registry.split(
        "backward step zero_grad train eval no_grad inference_mode load_state_dict set_epoch random_split "
        "fit fit_transform predict train_test_split cross_val_score cross_val_predict cross_validate "
        "GradientTape apply_gradients train_on_batch fit_generator load_from_checkpoint "
        "{categorical,sparse_categorical,binary}_crossentropy "
        "{Categorical,SparseCategorical,Binary}Crossentropy "
        "value_and_grad filter_value_and_grad apply_updates"
    )
)
registry.SHIPPED.updating_calls.update(["backward", "zero_grad"])
registry.SHIPPED.driving_hooks.update(registry.split("{training,validation,test,train}_step compute_loss"))
registry.SHIPPED.watched_methods.update(["step", "reset"])  # of an environment
registry.SHIPPED.networks.add(roles.MODULE)
registry.SHIPPED.learning.update(ML_LIBRARIES - {"numpy", "scipy", "gym", "gymnasium"}, ["datasets"])
