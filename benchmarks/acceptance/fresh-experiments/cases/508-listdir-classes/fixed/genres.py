import os

import joblib
import librosa
import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

ROOT = "genres"


def describe(path):
    signal, rate = librosa.load(path, duration=30)
    mfcc = librosa.feature.mfcc(y=signal, sr=rate, n_mfcc=20)
    return np.concatenate([mfcc.mean(axis=1), mfcc.std(axis=1)])


X, y = [], []
for class_id, genre in enumerate(sorted(os.listdir(ROOT))):
    for track in sorted(os.listdir(os.path.join(ROOT, genre))):
        X.append(describe(os.path.join(ROOT, genre, track)))
        y.append(class_id)
X, y = np.array(X), np.array(y)

svm = make_pipeline(StandardScaler(), SVC(C=10))
print("cv accuracy", cross_val_score(svm, X, y, cv=5).mean())
svm.fit(X, y)
joblib.dump(svm, "genre_svm.joblib")
