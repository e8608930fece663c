import json

import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score, root_mean_squared_error


class RentalModel:
    inputs = ["hour", "weekday", "temp", "humidity", "windspeed"]

    def __init__(self):
        self.forest = RandomForestRegressor(n_estimators=250, n_jobs=-1, random_state=2)

    def fit(self, frame):
        self.forest.fit(frame[self.inputs], frame["rentals"])
        return self

    def report(self, frame):
        estimate = self.forest.predict(frame[self.inputs])
        return {
            "rmse": root_mean_squared_error(frame["rentals"], estimate),
            "r2": r2_score(frame["rentals"], estimate),
        }


if __name__ == "__main__":
    hourly = pd.read_csv("hourly.csv")
    first_year, second_year = hourly[hourly.year == 2011], hourly[hourly.year == 2012]
    scores = RentalModel().fit(first_year).report(second_year)
    print(json.dumps(scores, indent=2))
