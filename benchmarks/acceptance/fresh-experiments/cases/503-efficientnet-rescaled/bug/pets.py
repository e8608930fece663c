import keras
import tensorflow as tf

SIZE = (224, 224)
train_ds, val_ds = keras.utils.image_dataset_from_directory(
    "pets", validation_split=0.2, subset="both", seed=9, image_size=SIZE, batch_size=32
)
n_classes = len(train_ds.class_names)


def prepare(image, label):
    return tf.cast(image, tf.float32) / 255.0, label  # expect: MLB503


train_ds = train_ds.map(prepare).prefetch(tf.data.AUTOTUNE)
val_ds = val_ds.map(prepare).prefetch(tf.data.AUTOTUNE)

base = keras.applications.EfficientNetB0(include_top=False, weights="imagenet", pooling="avg")
base.trainable = False
inputs = keras.Input(SIZE + (3,))
x = base(inputs, training=False)
x = keras.layers.Dropout(0.2)(x)
outputs = keras.layers.Dense(n_classes, activation="softmax")(x)
model = keras.Model(inputs, outputs)

model.compile(keras.optimizers.Adam(1e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
callbacks = [
    keras.callbacks.CSVLogger("pets.csv"),
    keras.callbacks.ModelCheckpoint("pets.keras", save_best_only=True),
]
model.fit(train_ds, validation_data=val_ds, epochs=12, callbacks=callbacks)
