"""Pictures: their element type, range and channel order, whether they are label maps, and what moved them.

`facts` says what can be known. `sources` and `steps` are the tables of the libraries, and `trace` reads a
value's facts off the graph with them. Each other module answers the question of one rule.
"""

from flake8_mlbugs.loading import imports_deferred

if not imports_deferred(__name__):
    from flake8_mlbugs.queries.values.pictures.channels import swapped_channels
    from flake8_mlbugs.queries.values.pictures.differences import wraparounds
    from flake8_mlbugs.queries.values.pictures.geometry import moved_apart
    from flake8_mlbugs.queries.values.pictures.label_maps import spoilt_labels
    from flake8_mlbugs.queries.values.pictures.scaling import scaled_twice
    from flake8_mlbugs.queries.values.pictures.subsets import shared_transforms, unread_transforms
    from flake8_mlbugs.queries.values.pictures.trace import histories, nearest
