from argparse import ArgumentParser

SWITCHES = {
    "bootstrap": "draw rows with replacement for each tree (True/False)",
    "balance": "weight classes by inverse frequency (True/False)",
}


def str2bool(text):
    return text.lower() in ("1", "true", "yes")


def parse():
    cli = ArgumentParser()
    cli.add_argument("csv")
    group = cli.add_argument_group("forest")
    group.add_argument("--trees", type=int, default=300)
    for name, text in SWITCHES.items():
        group.add_argument(f"--{name}", default=True, type=str2bool, help=text)
    return cli.parse_args()
