import os

import numpy as np
import tensorflow as tf
from PIL import Image

CATEGORIES = ["blight", "healthy", "mildew", "rust"]


def load_leaves(root):
    images, labels = [], []
    for label, category in enumerate(CATEGORIES):
        folder = os.path.join(root, category)
        for filename in sorted(os.listdir(folder)):
            picture = Image.open(os.path.join(folder, filename)).convert("RGB").resize((96, 96))
            images.append(np.asarray(picture))
            labels.append(label)
    return np.array(images) / 255.0, np.array(labels)


def make_cnn():
    cnn = tf.keras.Sequential()
    cnn.add(tf.keras.Input((96, 96, 3)))
    cnn.add(tf.keras.layers.Conv2D(32, 3, strides=2, activation="relu"))
    cnn.add(tf.keras.layers.Flatten())
    cnn.add(tf.keras.layers.Dense(len(CATEGORIES), activation="softmax"))
    cnn.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return cnn


if __name__ == "__main__":
    data, targets = load_leaves("leaves")
    cnn = make_cnn()
    cnn.fit(data, targets, epochs=15, validation_split=0.25)  # expect: MLB087
    cnn.save("leaves.keras")
