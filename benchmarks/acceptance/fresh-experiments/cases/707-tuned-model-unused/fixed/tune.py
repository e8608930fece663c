import logging

import joblib
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import RandomizedSearchCV, train_test_split

log = logging.getLogger("tune")
SPACE = {"n_estimators": [200, 500, 1000], "max_depth": [2, 3, 5], "learning_rate": [0.01, 0.05, 0.1]}


def main():
    cars = pd.read_csv("used_cars.csv")
    X, y = cars.drop(columns="price"), cars["price"]
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

    model = GradientBoostingRegressor(random_state=0).fit(X_train, y_train)
    log.info("baseline MAE %.0f", mean_absolute_error(y_test, model.predict(X_test)))

    search = RandomizedSearchCV(model, SPACE, n_iter=15, cv=4, random_state=0)
    search.fit(X_train, y_train)
    log.info("best parameters %s", search.best_params_)
    tuned = search.best_estimator_

    log.info("tuned MAE %.0f", mean_absolute_error(y_test, tuned.predict(X_test)))
    joblib.dump(tuned, "price_model.joblib")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    main()
