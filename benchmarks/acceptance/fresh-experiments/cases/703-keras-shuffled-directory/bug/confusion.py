import keras
import matplotlib.pyplot as plt
import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay, classification_report

MODEL_PATH = "models/mri.keras"
TEST_DIR = "brain_mri/Testing"

model = keras.models.load_model(MODEL_PATH)
test_ds = keras.utils.image_dataset_from_directory(
    TEST_DIR,
    image_size=(180, 180),
    batch_size=32,
)
names = test_ds.class_names

loss, acc = model.evaluate(test_ds)
print(f"loss {loss:.3f}, accuracy {acc:.3f}")

probabilities = model.predict(test_ds)
y_pred = probabilities.argmax(axis=1)
y_true = np.concatenate([labels.numpy() for _, labels in test_ds])

print(classification_report(y_true, y_pred, target_names=names))  # expect: MLB703

fig, ax = plt.subplots(figsize=(6, 6))
ConfusionMatrixDisplay.from_predictions(y_true, y_pred, display_labels=names, ax=ax)
ax.set_title("Test set")
fig.tight_layout()
fig.savefig("confusion.png", dpi=150)
