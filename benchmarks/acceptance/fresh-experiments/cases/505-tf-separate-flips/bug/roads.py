import keras
import numpy as np
import tensorflow as tf


def augment(image, mask):
    image = tf.image.random_brightness(image, 0.1)
    image = tf.image.random_flip_left_right(image)
    mask = tf.image.random_flip_left_right(mask)  # expect: MLB505
    return image, mask


def pipeline(split, training):
    images = np.load(f"{split}_images.npy").astype("float32")
    masks = np.load(f"{split}_masks.npy").astype("float32")
    ds = tf.data.Dataset.from_tensor_slices((images, masks))
    if training:
        ds = ds.shuffle(1000).map(augment, num_parallel_calls=tf.data.AUTOTUNE)
    return ds.batch(16).prefetch(1)


def main():
    aerial = keras.Input((128, 128, 3))
    h = aerial
    for rate in (1, 2, 4, 8):
        h = keras.layers.Conv2D(48, 3, padding="same", dilation_rate=rate, activation="relu")(h)
    net = keras.Model(aerial, keras.layers.Conv2D(1, 1, activation="sigmoid")(h))
    net.compile(optimizer="adam", loss="binary_crossentropy")
    net.fit(pipeline("train", True), validation_data=pipeline("val", False), epochs=40)
    net.save("roads.keras")


if __name__ == "__main__":
    main()
