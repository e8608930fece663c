import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

train = pd.read_csv("shelter/train.csv")
test = pd.read_csv("shelter/test.csv")
categorical = ["AnimalType", "Sex", "Breed"]
numeric = ["AgeDays", "IntakeHour"]

X = train[categorical + numeric]
y = train["OutcomeType"]
print(y.value_counts(normalize=True))

encode = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore", min_frequency=20), categorical),
    remainder="passthrough",
)
pipe = make_pipeline(encode, RandomForestClassifier(500, min_samples_leaf=3, random_state=0))
cv = cross_val_score(pipe, X, y, scoring="neg_log_loss", cv=5)
print("CV log loss", -cv.mean())

pipe.fit(X, y)
proba = pipe.predict_proba(test[categorical + numeric])

submission = pd.DataFrame(proba, columns=pipe.classes_)
submission.insert(0, "ID", test["ID"].to_numpy())
submission.to_csv("submission.csv", index=False)
