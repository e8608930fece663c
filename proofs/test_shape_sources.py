"""The shapes that the tables give to scikit-learn's data sets and predictions, and to NumPy's draws."""

import pytest
from helpers.shapes import listing_of

from flake8_mlbugs.models.shapes import sampling, tables

HEADER = """import numpy as np, sklearn.datasets as data
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
"""
BUNDLED = [name for name in tables.DATA_SETS if name.startswith("load")]
SPELLED = {"integers": "default_rng().integers"}
PARAMETERS = {"randint": "0, 2, ", "integers": "0, 2, "}
PROGRAMS = [
    *(f"x, y = data.{name}(return_X_y=True)" for name in BUNDLED),
    *(f"x, y = data.{name}()" for name in tables.GENERATORS),
    *(
        f"x = np.random.rand(9, 2)\ny = {name}().fit(x, np.random.rand(9, 1)).predict(x)"
        for name in (*tables.KEEP_A_COLUMN, *tables.FLATTEN_A_COLUMN)
    ),
    *(
        f"x = y = np.random.{SPELLED.get(name, name)}({PARAMETERS.get(name, '1, ' * place)}(3, 4))"
        for name, place in sampling.SIZE_PLACES.items()
    ),
]


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_inferred_shapes_are_the_real_ones(program):
    real = {}
    exec(HEADER + program, real)
    inferred = {each.target: each.shapes for each in listing_of(HEADER + program).assignments}
    assert inferred == {name: [real[name].shape] for name in "xy"}
