"""Extract features for a truthfulness probe."""

import json

import torch
from transformers import AutoModel, AutoTokenizer

name = "Qwen/Qwen2.5-0.5B"
device = "cuda"
batch_size = 16

tok = AutoTokenizer.from_pretrained(name, padding_side="right")
llm = AutoModel.from_pretrained(name).to(device)
llm.eval()

with open("statements.json") as f:
    records = json.load(f)
statements = [r["statement"] for r in records]
truth = torch.tensor([r["is_true"] for r in records])

features = []
for i in range(0, len(statements), batch_size):
    inputs = tok(statements[i : i + batch_size], return_tensors="pt", padding=True).to(device)
    with torch.no_grad():
        states = llm(**inputs).last_hidden_state
    final = states[:, -1, :]  # expect: MLB307
    features.append(final.float().cpu())

features = torch.cat(features)
print("features", tuple(features.shape))
torch.save({"x": features, "y": truth}, "probe_features.pt")
