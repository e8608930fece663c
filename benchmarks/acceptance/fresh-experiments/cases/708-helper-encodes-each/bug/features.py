import numpy as np
import pandas as pd

CATEGORICAL = ["contract", "payment", "region"]
NUMERIC = ["tenure", "monthly_charges"]


def build_matrix(frame):
    """Customer rows to a dense float matrix."""
    table = frame[CATEGORICAL + NUMERIC].copy()
    table["tenure"] = np.log1p(table["tenure"])
    table["monthly_charges"] = np.log1p(table["monthly_charges"])
    table = pd.get_dummies(table, columns=CATEGORICAL, drop_first=True)
    return table.to_numpy(dtype="float32")
