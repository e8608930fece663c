"""`%load_ext flake8_mlbugs`: checks each cell before it runs. Nothing here imports IPython."""
