import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold

params = {
    "objective": "binary",
    "learning_rate": 0.03,
    "num_leaves": 127,
    "feature_fraction": 0.7,
    "bagging_fraction": 0.8,  # expect: MLB604
    "verbosity": -1,
    "seed": 21,
}

claims = pd.read_parquet("claims.parquet")
target = claims.pop("is_fraud")
oof = np.zeros(len(claims))
folds = StratifiedKFold(5, shuffle=True, random_state=21)

for k, (fit_rows, held_rows) in enumerate(folds.split(claims, target)):
    dtrain = lgb.Dataset(claims.iloc[fit_rows], target.iloc[fit_rows])
    booster = lgb.train(params, dtrain, num_boost_round=900)
    oof[held_rows] = booster.predict(claims.iloc[held_rows])
    booster.save_model(f"fold{k}.txt")
    print("finished fold", k)

print("OOF average precision:", average_precision_score(target, oof))
np.save("oof.npy", oof)
