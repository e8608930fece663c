import math

import pytest
from harness import edit, prove

CLASSIFIER = """
    import keras
    import numpy as np

    keras.utils.set_random_seed(0)
    x = np.random.normal(size=(256, 4)).astype("float32")
    y = (x[:, 0] > 0).astype("float32")
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, activation="sigmoid")])
    model.compile(optimizer=keras.optimizers.Adam(0.1), loss="binary_crossentropy")
    model.fit(x, y, epochs=5, verbose=0)
    accuracy = ((model(x).numpy()[:, 0] > 0.5) == y).mean()
"""

CONFIDENT_MISTAKE = """
    import keras
    import tensorflow as tf

    x = tf.constant([[-3.0]])
    model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones")])
    loss_fn = keras.losses.BinaryCrossentropy(from_logits=True)
    with tf.GradientTape() as tape:
        loss = loss_fn(tf.ones((1, 1)), model(x))
    gradient = float(tape.gradient(loss, model.trainable_variables)[1][0])
"""

PERFECT_SCORES = """
    import tensorflow as tf

    scores = tf.eye(3) * 50
    loss = float(tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(tf.eye(3), scores)))
"""

PENALTY = """
    import tensorflow as tf

    w = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        penalty = tf.square(w)
        loss = 2 * w + penalty
    gradient = float(tape.gradient(loss, w))
"""

BATCH_NORM = """
    import keras
    import tensorflow as tf

    norm = keras.layers.BatchNormalization(momentum=0.0)
    model, optimizer = keras.Sequential([norm]), keras.optimizers.SGD()
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(tf.fill((4, 1), 5.0), training=True))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    learnt_mean = float(norm.moving_mean[0])
"""

PIPELINE = """
    import numpy as np
    import tensorflow as tf

    tf.random.set_seed(None)  # with a global seed, each pass would start the same draws again
    rows = tf.data.Dataset.from_tensor_slices(tf.zeros(20))
    rows = rows.cache().map(lambda x: x + tf.random.uniform(()))
    first, second = ([float(x) for x in rows] for _ in range(2))
"""

SPLIT = """
    import tensorflow as tf

    rows = tf.data.Dataset.range(100).shuffle(100, seed=0, reshuffle_each_iteration=False)
    train, validation = rows.take(80), rows.skip(80)
    shared = {int(x) for x in train} & {int(x) for x in validation}
"""

FINE_TUNING = """
    import keras
    import numpy as np

    keras.utils.set_random_seed(0)
    x = y = np.random.normal(size=(8, 1))
    base = keras.layers.Dense(2)
    base.trainable = False
    model = keras.Sequential([keras.Input((1,)), base, keras.layers.Dense(1)])
    model.compile(optimizer="adam", loss="mse")
    model.fit(x, y, verbose=0)
    start = base.get_weights()[0]
    base.trainable = True
    model.compile(optimizer="sgd", loss="mse")
    model.fit(x, y, verbose=0)
    moved = np.abs(base.get_weights()[0] - start).max()
"""

TRACING = """
    import tensorflow as tf

    double = tf.function(lambda x: x * 2)
    for step in range(4):
        double(tf.constant(step))
    traces = double.experimental_get_tracing_count()
"""

METRIC = """
    import keras

    mean = keras.metrics.Mean()
    for epoch in range(2):
        mean.reset_state()
        for batch in range(3):
            mean.update_state(10.0 * epoch)
        last = float(mean.result())
"""


def test_clipped_logits_give_no_gradient():
    buggy, fixed = prove("MLB201", edit(CONFIDENT_MISTAKE, "from_logits=True", ""), CONFIDENT_MISTAKE)
    assert buggy["gradient"] == 0
    assert not any("from_logits" in warning for warning in buggy.warnings)
    assert fixed["gradient"] < -0.9


def test_a_second_softmax_puts_a_floor_under_the_loss():
    twice = edit(PERFECT_SCORES, "tf.eye(3) * 50", "tf.nn.softmax(tf.eye(3) * 50)")
    buggy, fixed = prove("MLB201", twice, PERFECT_SCORES)
    assert buggy["loss"] == pytest.approx(math.log(1 + 2 / math.e), abs=1e-4)
    assert fixed["loss"] < 1e-6


def test_a_softmax_over_one_unit_stays_at_chance():
    buggy, fixed = prove("MLB202", edit(CLASSIFIER, '"sigmoid"', '"softmax"'), CLASSIFIER)
    assert buggy["accuracy"] == buggy["y"].mean()
    assert fixed["accuracy"] > 0.9


def test_a_term_outside_the_tape_has_no_gradient():
    outside = edit(
        PENALTY,
        "with tf.GradientTape() as tape:\n    penalty = tf.square(w)",
        "penalty = tf.square(w)\nwith tf.GradientTape() as tape:",
    )
    buggy, fixed = prove("MLB203", outside, PENALTY)
    assert (buggy["gradient"], fixed["gradient"]) == (2, 8)
    assert float(buggy["loss"]) == float(fixed["loss"])


def test_batch_norm_learns_nothing_without_the_flag():
    buggy, fixed = prove("MLB204", edit(BATCH_NORM, ", training=True", ""), BATCH_NORM)
    assert (buggy["learnt_mean"], fixed["learnt_mean"]) == (0, 5)


def test_numpy_draws_once_in_a_map():
    buggy, fixed = prove("MLB205", edit(PIPELINE, "tf.random.uniform(())", "np.random.uniform()"), PIPELINE)
    assert len({*buggy["first"], *buggy["second"]}) == 1
    assert len(set(fixed["first"])) == 20


def test_a_seeded_shuffle_still_mixes_the_two_sides():
    buggy, fixed = prove("MLB206", edit(SPLIT, ", reshuffle_each_iteration=False", ""), SPLIT)
    assert len(buggy["shared"]) > 10
    assert not fixed["shared"]


def test_a_cache_repeats_the_augmentation():
    late = edit(edit(PIPELINE, ".cache()", ""), "uniform(()))", "uniform(())).cache()")
    buggy, fixed = prove("MLB206", late, PIPELINE)
    assert buggy["first"] == buggy["second"]
    assert fixed["first"] != fixed["second"]


def test_unfrozen_layers_stay_put_without_a_compile():
    forgotten = edit(FINE_TUNING, 'model.compile(optimizer="sgd", loss="mse")', "")
    buggy, fixed = prove("MLB207", forgotten, FINE_TUNING)
    assert buggy["moved"] == 0
    assert fixed["moved"] > 0


def test_each_python_number_is_traced():
    buggy, fixed = prove("MLB208", edit(TRACING, "tf.constant(step)", "step"), TRACING)
    assert (buggy["traces"], fixed["traces"]) == (4, 1)


def test_a_metric_averages_all_epochs():
    buggy, fixed = prove("MLB209", edit(METRIC, "mean.reset_state()", "pass"), METRIC)
    assert (buggy["last"], fixed["last"]) == (5, 10)


def test_keras_3_has_no_reset_states():
    program = """
        import keras

        mean = keras.metrics.Mean()
        mean.update_state(keras.ops.ones(2))
        mean.reset_state()
    """
    buggy, _ = prove("MLB209", edit(program, "reset_state", "reset_states"), program)
    assert isinstance(buggy.error, AttributeError)


def test_a_loss_function_is_given_its_labels_as_a_column():
    import keras
    import numpy as np

    ranks = set()

    def error(y_true, y_pred):
        ranks.add(len(y_true.shape))
        return (y_pred - y_true) ** 2

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile(optimizer="sgd", loss=error)
    model.fit(np.zeros((8, 4)), np.zeros(8), verbose=0)
    assert ranks == {2}
