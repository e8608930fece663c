"""Other spellings of the array libraries, and the names that people give them."""

from flake8_mlbugs.core.run import registry
from flake8_mlbugs.domain import roles

registry.SHIPPED.transparent.update(["torch", "numpy", "pandas", "scipy", "sklearn", "torchvision", "einops"])
registry.declare_class([*roles.ARRAYS, roles.FRAME, roles.SERIES])
registry.SHIPPED.customary_names.update(
    torch="torch",
    nn="torch.nn",
    F="torch.nn.functional",
    optim="torch.optim",
    DataLoader="torch.utils.data.DataLoader",
    np="numpy",
    pd="pandas",
    plt="matplotlib.pyplot",
    jax="jax",
    jnp="jax.numpy",
    tf="tensorflow",
    keras="keras",
)
registry.alias("torch.nn.modules", "torch.nn")
registry.alias(
    "torch.nn.{module,loss,activation,linear,conv,container,batchnorm,dropout,normalization,pooling,rnn,parameter}",
    "torch.nn",
)
registry.alias(
    "torch.optim.{optimizer,adadelta,adagrad,adam,adamax,adamw,asgd,lbfgs,nadam,radam,rmsprop,rprop,sgd} "
    "torch.optim.{sparse_adam,_adafactor,_muon}",
    "torch.optim",
)
registry.alias("torch.utils.data.{dataloader,dataset,sampler,distributed}", "torch.utils.data")
registry.alias("jax.numpy.ndarray", roles.JAX_ARRAY)
