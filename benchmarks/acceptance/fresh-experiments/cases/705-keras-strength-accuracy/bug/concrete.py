"""Predict the compressive strength of concrete."""

import pandas as pd
import tensorflow as tf
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

mixes = pd.read_excel("concrete.xlsx")
strength = mixes.pop("strength_mpa")
X_train, X_test, y_train, y_test = train_test_split(mixes, strength, test_size=0.2, random_state=42)

sc = StandardScaler()
X_train = sc.fit_transform(X_train)
X_test = sc.transform(X_test)

ann = tf.keras.models.Sequential()
ann.add(tf.keras.Input((8,)))
ann.add(tf.keras.layers.Dense(64, activation="relu"))
ann.add(tf.keras.layers.Dense(32, activation="relu"))
ann.add(tf.keras.layers.Dense(1))

ann.compile(
    optimizer=tf.keras.optimizers.Adam(0.005),
    loss=tf.keras.losses.Huber(),
    metrics=["acc"],  # expect: MLB705
)
history = ann.fit(X_train, y_train, epochs=200, batch_size=32, validation_split=0.1, verbose=0)

pd.DataFrame(history.history).to_csv("curves.csv")
print(ann.evaluate(X_test, y_test, return_dict=True))
ann.save("concrete.keras")
