import json
import sys

import torch
from sentence_transformers import SentenceTransformer

with open("emails.json") as f:
    emails = json.load(f)
departments = sorted({e["department"].lower() for e in emails})
label2id = {name: i for i, name in enumerate(departments)}

encoder = SentenceTransformer("all-MiniLM-L6-v2", device="cpu")
head = torch.nn.Linear(384, len(departments))


def train():
    x = torch.tensor(encoder.encode([e["body"] for e in emails]))
    y = torch.tensor([label2id[e["department"].lower()] for e in emails])
    opt = torch.optim.Adam(head.parameters(), lr=0.01)
    for _ in range(500):
        opt.zero_grad()
        torch.nn.functional.cross_entropy(head(x), y).backward()
        opt.step()
    torch.save(head.state_dict(), "router.pt")


def route(text):
    head.load_state_dict(torch.load("router.pt"))
    head.eval()
    with torch.no_grad():
        return departments[head(torch.tensor(encoder.encode([text]))).argmax(1).item()]


if sys.argv[1] == "train":
    train()
else:
    print(route(sys.stdin.read()))
