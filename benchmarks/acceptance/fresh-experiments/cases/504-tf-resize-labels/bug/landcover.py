import glob

import tensorflow as tf
from tensorflow.keras import layers

N_CLASSES = 7
SIDE = 256


def load_pair(tile_path):
    tile = tf.io.decode_png(tf.io.read_file(tile_path), channels=3)
    label_path = tf.strings.regex_replace(tile_path, "_sat", "_classes")
    label_map = tf.io.decode_png(tf.io.read_file(label_path), channels=1)
    tile = tf.image.resize(tile, (SIDE, SIDE)) / 255.0
    label_map = tf.image.resize(label_map, (SIDE, SIDE), method="bilinear")  # expect: MLB504
    return tile, tf.cast(label_map, tf.int32)


def small_fcn():
    return tf.keras.Sequential([
        layers.Input((SIDE, SIDE, 3)),
        layers.Conv2D(32, 3, strides=2, padding="same", activation="relu"),
        layers.Conv2D(64, 3, padding="same", activation="relu"),
        layers.Conv2DTranspose(N_CLASSES, 3, strides=2, padding="same"),
    ])


tiles = sorted(glob.glob("tiles/*_sat.png"))
dataset = tf.data.Dataset.from_tensor_slices(tiles).shuffle(len(tiles)).map(load_pair).batch(16).prefetch(2)
fcn = small_fcn()
fcn.compile("adam", tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
fcn.fit(dataset, epochs=30)
fcn.save("landcover.keras")
