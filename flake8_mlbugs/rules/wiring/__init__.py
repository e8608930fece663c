"""How the layers and settings of a model are put together."""
