import argparse

import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert-base-uncased-finetuned-sst-2-english"

ap = argparse.ArgumentParser(description="Add a sentiment column to a CSV")
ap.add_argument("source")
ap.add_argument("dest")
ap.add_argument("--batch-size", type=int, default=64)
opts = ap.parse_args()

tokenizer = AutoTokenizer.from_pretrained(MODEL)
classifier = AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
frame = pd.read_csv(opts.source)
texts = frame["review"].fillna("").tolist()

scores = []
with torch.inference_mode():
    for start in range(0, len(texts), opts.batch_size):
        chunk = texts[start : start + opts.batch_size]
        enc = tokenizer(chunk, padding=True, truncation=True, return_tensors="pt")
        logits = classifier(enc["input_ids"], attention_mask=enc["attention_mask"]).logits
        scores.extend(logits.softmax(dim=-1)[:, 1].tolist())

frame["positive"] = scores
frame.to_csv(opts.dest, index=False)
print(f"scored {len(frame)} reviews")
