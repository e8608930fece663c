import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split
from xgboost import XGBRegressor


def base_models():
    return {
        "lgb": LGBMRegressor(n_estimators=800),
        "xgb": XGBRegressor(n_estimators=600, max_depth=8),
        "trees": ExtraTreesRegressor(300, n_jobs=-1),
    }


def blend(features, price, unseen):
    features, held, price, held_price = train_test_split(features, price, test_size=0.25, random_state=0)
    level_one, level_one_unseen = pd.DataFrame(), pd.DataFrame()
    for name, regressor in base_models().items():
        print("fitting", name)
        regressor.fit(features, price)
        level_one[name] = regressor.predict(held)
        level_one_unseen[name] = regressor.predict(unseen)
    blender = RidgeCV().fit(level_one, held_price)
    return blender.predict(level_one_unseen)


if __name__ == "__main__":
    train = pd.read_parquet("train.parquet")
    test = pd.read_parquet("test.parquet")
    estimate = blend(train.drop(columns=["id", "price"]), train["price"], test.drop(columns=["id"]))
    pd.DataFrame({"id": test["id"], "price": estimate}).to_csv("submission.csv", index=False)
