import argparse
import csv
import math
from pathlib import Path

import cv2
import numpy as np


def psnr(reference, restored):
    mse = np.mean((reference.astype(np.float64) - restored.astype(np.float64)) ** 2)
    return math.inf if mse == 0 else 10 * math.log10(255**2 / mse)


def main():
    ap = argparse.ArgumentParser()
    ap.add_argument("--gt", type=Path, required=True)
    ap.add_argument("--results", type=Path, required=True)
    args = ap.parse_args()

    rows = []
    for path in sorted(args.gt.glob("*.png")):
        truth = cv2.imread(str(path))
        output = cv2.imread(str(args.results / path.name))
        rows.append((path.name, psnr(truth, output)))
    with open("psnr.csv", "w", newline="") as f:
        csv.writer(f).writerows(rows)
    print(f"mean PSNR {np.mean([r[1] for r in rows]):.2f} dB")


if __name__ == "__main__":
    main()
