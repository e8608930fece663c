"""Pack chest X-rays into one HDF5 file."""

import logging
from pathlib import Path

import cv2
import h5py
import numpy as np
import pandas as pd

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
SOURCE = Path("cxr/full_resolution")
SIDE = 320

index = pd.read_csv("cxr/index.csv")
clahe = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(8, 8))
scans, findings = [], []

for record in index.itertuples():
    scan = cv2.imread(str(SOURCE / record.file), cv2.IMREAD_GRAYSCALE)
    if scan is None:
        logging.warning("cannot read %s", record.file)
        continue
    small = cv2.resize(scan, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    scans.append(clahe.apply(small))
    findings.append(record.pneumonia)

with h5py.File(f"cxr_{SIDE}.h5", "w") as store:
    store.create_dataset("x", data=np.stack(scans), compression="lzf")
    store.create_dataset("y", data=np.array(findings))
logging.info("packed %d scans", len(scans))
