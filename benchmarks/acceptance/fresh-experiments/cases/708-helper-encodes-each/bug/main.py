import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from features import build_matrix

customers = pd.read_csv("telco.csv")
train_df, valid_df = train_test_split(customers, test_size=0.1, random_state=3, stratify=customers["churned"])

x_train = build_matrix(train_df)
x_valid = build_matrix(valid_df)  # expect: MLB708

clf = LogisticRegression(max_iter=2000)
clf.fit(x_train, train_df["churned"])
print("validation log loss", log_loss(valid_df["churned"], clf.predict_proba(x_valid)))
