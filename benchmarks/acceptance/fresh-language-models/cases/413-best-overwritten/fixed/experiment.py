import logging

import numpy as np
from joblib import dump
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import balanced_accuracy_score

logger = logging.getLogger(__name__)


class Experiment:
    def __init__(self, archive):
        self.data = np.load(archive)
        self.clf = SGDClassifier(loss="log_loss", random_state=0)
        self.best_score = 0.0

    def end_of_epoch(self, epoch):
        score = balanced_accuracy_score(self.data["y_dev"], self.clf.predict(self.data["x_dev"]))
        if score > self.best_score:
            logger.info("epoch %d: new best %.4f", epoch, score)
            dump(self.clf, "best.joblib")
            self.best_score = score

    def run(self, epochs=50):
        classes = np.unique(self.data["y_train"])
        for epoch in range(epochs):
            self.clf.partial_fit(self.data["x_train"], self.data["y_train"], classes=classes)
            self.end_of_epoch(epoch)


if __name__ == "__main__":
    logging.basicConfig(level="INFO")
    Experiment("embeddings.npz").run()
