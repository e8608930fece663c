import json

import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer


class PairCollator:
    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.pad_id = tokenizer.pad_token_id if tokenizer.pad_token_id is not None else tokenizer.eos_token_id

    def __call__(self, pairs):
        src = [torch.tensor(self.tokenizer.encode(p["noisy"])) for p in pairs]
        tgt = [torch.tensor(self.tokenizer.encode(p["clean"])) for p in pairs]
        input_ids = pad_sequence(src, batch_first=True, padding_value=self.pad_id)
        return {
            "input_ids": input_ids,
            "attention_mask": input_ids.ne(self.pad_id).long(),
            "labels": pad_sequence(tgt, batch_first=True, padding_value=-100),
        }


tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-base")
model = AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-base")
with open("grammar.json") as f:
    loader = DataLoader(json.load(f), batch_size=16, shuffle=True, collate_fn=PairCollator(tokenizer))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
model.train()
for batch in loader:
    model(**batch).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
model.save_pretrained("t5-grammar")
