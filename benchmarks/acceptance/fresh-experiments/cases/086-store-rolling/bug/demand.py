"""Next-day demand forecast."""

import lightgbm as lgb
import pandas as pd
from sklearn.metrics import mean_absolute_error

CUTOFF = "2024-10-01"
FEATURES = ["weekday", "promo", "lag_1", "lag_7", "mean_28"]


def add_features(sales):
    sales = sales.sort_values(["store", "date"]).reset_index(drop=True)
    sales["weekday"] = sales["date"].dt.dayofweek
    sales["lag_1"] = sales.groupby("store")["units"].shift(1)
    sales["lag_7"] = sales.groupby("store")["units"].shift(7)
    sales["mean_28"] = sales.groupby("store")["units"].shift(1).rolling(28, min_periods=1).mean()  # expect: MLB086
    return sales.dropna(subset=["lag_7"])


def main():
    table = add_features(pd.read_csv("sales.csv", parse_dates=["date"]))
    past = table[table["date"] < CUTOFF]
    recent = table[table["date"] >= CUTOFF]
    booster = lgb.LGBMRegressor(objective="tweedie", n_estimators=700, learning_rate=0.03)
    booster.fit(past[FEATURES], past["units"])
    print("MAE", mean_absolute_error(recent["units"], booster.predict(recent[FEATURES])))
    booster.booster_.save_model("demand.txt")


if __name__ == "__main__":
    main()
