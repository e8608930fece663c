import json

from torch.utils.data import Dataset

IGNORE_INDEX = -100


class InstructionSet(Dataset):
    def __init__(self, path, tokenizer):
        with open(path) as f:
            self.items = json.load(f)
        self.tokenizer = tokenizer

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        item = self.items[index]
        source = self.tokenizer.encode(item["instruction"] + "\n")
        target = self.tokenizer.encode(item["output"], add_special_tokens=False) + [self.tokenizer.eos_token_id]
        input_ids = source + target
        labels = list(input_ids)
        labels[: len(source)] = [IGNORE_INDEX] * len(source)
        return dict(input_ids=input_ids, labels=labels)
