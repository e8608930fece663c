import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import cross_val_score

train = pd.read_csv("input/train.csv")
test = pd.read_csv("input/test.csv")

features = [
    "Neighborhood",
    "HouseStyle",
    "RoofMatl",
    "OverallQual",
    "GrLivArea",
    "YearBuilt",
]
y = np.log1p(train["SalePrice"])

X = pd.get_dummies(train[features])
X_test = pd.get_dummies(test[features]).reindex(columns=X.columns, fill_value=False)

forest = RandomForestRegressor(n_estimators=300, random_state=1)
rmse = -cross_val_score(forest, X, y, scoring="neg_root_mean_squared_error").mean()
print("CV RMSLE:", rmse)

forest.fit(X, y)
prices = np.expm1(forest.predict(X_test))

output = pd.DataFrame({"Id": test.Id, "SalePrice": prices})
output.to_csv("submission.csv", index=False)
print("wrote", len(output), "rows")
