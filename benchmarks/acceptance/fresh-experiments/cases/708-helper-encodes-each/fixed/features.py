import numpy as np
import pandas as pd

LEVELS = {
    "contract": ["monthly", "one_year", "two_year"],
    "payment": ["card", "cheque", "transfer"],
    "region": ["east", "islands", "north", "south", "west"],
}
CATEGORICAL = list(LEVELS)
NUMERIC = ["tenure", "monthly_charges"]


def build_matrix(frame):
    """Customer rows to a dense float matrix."""
    table = frame[CATEGORICAL + NUMERIC].copy()
    table["tenure"] = np.log1p(table["tenure"])
    table["monthly_charges"] = np.log1p(table["monthly_charges"])
    for column, levels in LEVELS.items():
        table[column] = pd.Categorical(table[column], categories=levels)
    table = pd.get_dummies(table, columns=CATEGORICAL, drop_first=True)
    return table.to_numpy(dtype="float32")
