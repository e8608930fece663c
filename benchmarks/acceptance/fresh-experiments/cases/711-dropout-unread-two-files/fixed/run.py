import argparse

import numpy as np

from network import make_model


def main():
    p = argparse.ArgumentParser()
    p.add_argument("--units", type=int, default=128)
    p.add_argument("--dropout", type=float, default=0.3)
    p.add_argument("--learning_rate", type=float, default=1e-3)
    p.add_argument("--epochs", type=int, default=30)
    hp = p.parse_args()

    d = np.load("gestures.npz")
    model = make_model(hp, n_classes=12)
    model.fit(d["x_train"], d["y_train"], validation_data=(d["x_val"], d["y_val"]), epochs=hp.epochs)
    model.save(f"gestures_{hp.units}.keras")


if __name__ == "__main__":
    main()
