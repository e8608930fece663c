import json

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer


def train(path, out_dir, epochs=2, device="cuda"):
    tok = AutoTokenizer.from_pretrained("facebook/opt-350m")
    lm = AutoModelForCausalLM.from_pretrained("facebook/opt-350m", dtype=torch.float32).to(device)
    with open(path) as fh:
        songs = [json.loads(line)["lyrics"] + tok.eos_token for line in fh]
    loader = DataLoader(songs, batch_size=16, shuffle=True)
    optim = torch.optim.AdamW(lm.parameters(), lr=3e-5)

    lm.train()
    for _ in range(epochs):
        bar = tqdm(loader)
        for texts in bar:
            enc = tok(list(texts), padding=True, truncation=True, max_length=768, return_tensors="pt").to(device)
            labels = enc.input_ids.clone()
            labels[enc.attention_mask == 0] = -100
            loss = lm(input_ids=enc.input_ids, attention_mask=enc.attention_mask, labels=labels).loss
            optim.zero_grad()
            loss.backward()
            optim.step()
            bar.set_postfix(loss=loss.item())
    lm.save_pretrained(out_dir)
    tok.save_pretrained(out_dir)


if __name__ == "__main__":
    train("songs.jsonl", "opt-lyrics")
