"""scikit-image, whose functions give new arrays and keep nothing."""

from flake8_mlbugs.core.run import registry

registry.SHIPPED.transparent.add("skimage")
registry.alias("skimage.util", "skimage")
