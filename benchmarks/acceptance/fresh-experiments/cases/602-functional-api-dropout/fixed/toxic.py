import keras
import numpy as np
from keras.layers import LSTM, Bidirectional, Dense, Dropout, Embedding

VOCAB = 40000
LENGTH = 200


def build_model(rate=0.4):
    tokens = keras.Input((LENGTH,), dtype="int32")
    embedded = Embedding(VOCAB, 128, mask_zero=True)(tokens)
    encoded = Bidirectional(LSTM(96))(embedded)
    hidden = Dense(64, activation="relu")(encoded)
    dropped = Dropout(rate)(hidden)
    flags = Dense(6, activation="sigmoid")(dropped)
    model = keras.Model(tokens, flags)
    model.compile(optimizer="adam", loss="binary_crossentropy", metrics=[keras.metrics.AUC(name="auc")])
    return model


if __name__ == "__main__":
    keras.utils.set_random_seed(8)
    comments = np.load("comments.npz")
    model = build_model()
    model.fit(
        comments["x_train"],
        comments["y_train"],
        validation_data=(comments["x_val"], comments["y_val"]),
        epochs=4,
    )
    model.save("toxic.keras")
