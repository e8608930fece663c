"""Cough screening from mel spectrograms."""

import keras
import numpy as np
from keras import layers

healthy = np.load("mel/healthy.npy")
sick = np.load("mel/sick.npy")
print(len(healthy), "healthy,", len(sick), "sick")

X = np.concatenate([healthy, sick])[..., np.newaxis]
y = np.concatenate([np.zeros(len(healthy)), np.ones(len(sick))])

model = keras.Sequential([
    keras.Input((64, 128, 1)),
    layers.Conv2D(16, 3, activation="relu"),
    layers.MaxPooling2D(),
    layers.Conv2D(32, 3, activation="relu"),
    layers.GlobalAveragePooling2D(),
    layers.Dropout(0.3),
    layers.Dense(1, activation="sigmoid"),
])
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
model.summary()

stop = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
history = model.fit(X, y, epochs=50, batch_size=32, validation_split=0.2, shuffle=True, callbacks=[stop])  # expect: MLB087

print("best val loss", min(history.history["val_loss"]))
model.save("coughs.keras")
