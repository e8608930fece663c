import numpy as np
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import RobustScaler


def run(descriptors, gaps, seed):
    x_fit, x_test, y_fit, y_test = train_test_split(descriptors, gaps, test_size=0.15, random_state=seed)
    y_mean, y_std = y_fit.mean(), y_fit.std()
    y_norm = (y_fit - y_mean) / y_std

    net = Pipeline([
        ("scale", RobustScaler()),
        ("mlp", MLPRegressor(hidden_layer_sizes=(256, 128), max_iter=400, random_state=seed)),
    ])
    net.fit(x_fit, y_norm)

    in_ev = net.predict(x_test) * y_std + y_mean
    return mean_absolute_error(y_test, in_ev)


def main():
    crystals = np.load("crystals.npz")
    errors = [run(crystals["descriptors"], crystals["gap"], seed) for seed in range(5)]
    print(f"MAE {np.mean(errors):.3f} +/- {np.std(errors):.3f} eV")


if __name__ == "__main__":
    main()
