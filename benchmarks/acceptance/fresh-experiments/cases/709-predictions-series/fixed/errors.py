import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split

trips = pd.read_csv("taxi_trips.csv")
inputs = ["distance_km", "hour", "passengers", "pickup_zone"]
X_train, X_test, y_train, y_test = train_test_split(
    trips[inputs],
    trips["minutes"],
    test_size=0.3,
    random_state=10,
)

est = ExtraTreesRegressor(n_estimators=200, min_samples_leaf=5, random_state=10)
est.fit(X_train, y_train)
y_hat = est.predict(X_test)
print("MAE:", mean_absolute_error(y_test, y_hat))

# where does the model go wrong?
review = X_test.copy()
review["actual"] = y_test
review["predicted"] = pd.Series(y_hat, index=X_test.index)
review["error"] = (review["predicted"] - review["actual"]).abs()

by_hour = review.groupby("hour")["error"].mean()
print(by_hour.sort_values(ascending=False).head())

worst = review.nlargest(100, "error")
worst.to_csv("worst_trips.csv")
