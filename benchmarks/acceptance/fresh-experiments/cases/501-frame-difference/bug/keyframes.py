"""Pick camera-trap frames worth labelling."""

import os
import sys

import numpy as np
from PIL import Image

THRESHOLD = 12.0
src, dst = sys.argv[1:3]
os.makedirs(dst, exist_ok=True)

names = sorted(n for n in os.listdir(src) if n.endswith(".jpg"))
background = np.array(Image.open(os.path.join(src, names[0])).convert("L"))
kept = []

for name in names[1:]:
    photo = Image.open(os.path.join(src, name))
    gray = np.array(photo.convert("L"))
    change = gray - background  # expect: MLB501
    motion = np.abs(change).mean()
    if motion > THRESHOLD:
        photo.save(os.path.join(dst, name))
        kept.append((name, motion))

with open(os.path.join(dst, "to_label.tsv"), "w") as manifest:
    for name, motion in kept:
        manifest.write(f"{name}\t{motion:.1f}\n")

share = len(kept) / max(len(names) - 1, 1)
print(f"kept {len(kept)} camera-trap frames ({share:.0%})")
