from pathlib import Path

import faiss
import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer


class Embedder:
    def __init__(self, name="sentence-transformers/all-MiniLM-L6-v2"):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModel.from_pretrained(name)
        self.model.eval()

    @torch.no_grad()
    def __call__(self, passages):
        batch = self.tokenizer(passages, padding=True, truncation=True, return_tensors="pt")
        hidden = self.model(**batch).last_hidden_state
        pooled = hidden.mean(dim=1)  # expect: MLB307
        return torch.nn.functional.normalize(pooled, dim=-1).numpy()


def build(folder, target):
    passages = [p.read_text() for p in sorted(Path(folder).glob("*.md"))]
    embed = Embedder()
    vectors = np.concatenate([embed(passages[i : i + 32]) for i in range(0, len(passages), 32)])
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    faiss.write_index(index, target)
    print("indexed", index.ntotal)


if __name__ == "__main__":
    build("handbook", "handbook.faiss")
