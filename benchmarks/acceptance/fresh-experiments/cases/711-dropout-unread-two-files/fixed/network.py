import keras


def make_model(hp, n_classes):
    model = keras.Sequential([
        keras.Input((100, 6)),
        keras.layers.GRU(hp.units),
        keras.layers.Dropout(hp.dropout),
        keras.layers.Dense(n_classes, activation="softmax"),
    ])
    model.compile(keras.optimizers.Adam(hp.learning_rate), "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model
