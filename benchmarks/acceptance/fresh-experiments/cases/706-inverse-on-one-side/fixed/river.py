import keras
import numpy as np
import pandas as pd
from sklearn.metrics import mean_squared_error
from sklearn.preprocessing import MinMaxScaler

LOOKBACK = 30


def windows(series):
    xs = np.stack([series[i : i + LOOKBACK] for i in range(len(series) - LOOKBACK)])
    return xs, series[LOOKBACK:]


flow = pd.read_csv("gauge.csv")[["discharge"]].to_numpy()
cut = int(len(flow) * 0.8)
scaler = MinMaxScaler()
train_scaled = scaler.fit_transform(flow[:cut])
test_scaled = scaler.transform(flow[cut:])
X_train, y_train = windows(train_scaled)
X_test, y_test = windows(test_scaled)

model = keras.Sequential([keras.Input((LOOKBACK, 1)), keras.layers.LSTM(50), keras.layers.Dense(1)])
model.compile(optimizer="adam", loss="mse")
model.fit(X_train, y_train, epochs=25, batch_size=64)

predictions = scaler.inverse_transform(model.predict(X_test))
rmse = np.sqrt(mean_squared_error(scaler.inverse_transform(y_test), predictions))
print(f"test RMSE: {rmse:.1f} m3/s")
np.save("forecast.npy", predictions)
model.save("river.keras")
