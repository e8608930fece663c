import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict, train_test_split

loans = pd.read_csv("loans.csv")
X = loans.drop(columns="default")
y = loans["default"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, test_size=0.2, random_state=1)

# level 0
rf = RandomForestClassifier(n_estimators=400, random_state=1)
gb = GradientBoostingClassifier(random_state=1)
rf.fit(X_train, y_train)
gb.fit(X_train, y_train)

# level 1
rf_train = cross_val_predict(rf, X_train, y_train, cv=5, method="predict_proba")[:, 1]
gb_train = cross_val_predict(gb, X_train, y_train, cv=5, method="predict_proba")[:, 1]
meta = LogisticRegression()
meta.fit(np.column_stack([rf_train, gb_train]), y_train)

meta_test = np.column_stack([rf.predict_proba(X_test)[:, 1], gb.predict_proba(X_test)[:, 1]])
auc = roc_auc_score(y_test, meta.predict_proba(meta_test)[:, 1])
print(f"stacked AUC {auc:.4f}")
print("weights", meta.coef_)
joblib.dump((rf, gb, meta), "stack.joblib")
