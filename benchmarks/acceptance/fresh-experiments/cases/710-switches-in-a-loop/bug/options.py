from argparse import ArgumentParser

SWITCHES = {
    "bootstrap": "draw rows with replacement for each tree (True/False)",
    "balance": "weight classes by inverse frequency (True/False)",
}


def parse():
    cli = ArgumentParser()
    cli.add_argument("csv")
    group = cli.add_argument_group("forest")
    group.add_argument("--trees", type=int, default=300)
    for name, text in SWITCHES.items():
        group.add_argument(f"--{name}", default=True, type=bool, help=text)  # expect: MLB710
    return cli.parse_args()
