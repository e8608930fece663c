import matplotlib.pyplot as plt
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier


def load():
    visits = pd.read_csv("visits.csv")
    readmitted = (visits["days_to_return"] <= 30).astype(int)
    return visits.drop(columns=["days_to_return", "patient_id"]), readmitted


def plot_roc(truth, scores, path):
    fpr, tpr, _ = metrics.roc_curve(truth, scores)
    plt.plot(fpr, tpr, label=f"AUC = {metrics.roc_auc_score(truth, scores):.3f}")
    plt.plot([0, 1], [0, 1], "k:")
    plt.legend()
    plt.savefig(path)


def main():
    X, y = load()
    X_tr, X_te, y_tr, y_te = train_test_split(X, y, stratify=y, random_state=12)
    clf = XGBClassifier(n_estimators=300, max_depth=4, learning_rate=0.05)
    clf.fit(X_tr, y_tr)
    risk = clf.predict_proba(X_te)[:, 0]  # expect: MLB704
    plot_roc(y_te, risk, "roc.png")
    clf.save_model("readmission.json")


if __name__ == "__main__":
    main()
