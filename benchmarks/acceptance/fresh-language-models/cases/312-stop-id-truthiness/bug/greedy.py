import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


@torch.no_grad()
def greedy(model, ids, limit, eos_token_id=None):
    for _ in range(limit):
        next_id = model(ids).logits[:, -1].argmax(dim=-1, keepdim=True)
        if eos_token_id and next_id.item() == eos_token_id:  # expect: MLB312
            break
        ids = torch.cat([ids, next_id], dim=1)
    return ids


def main():
    p = argparse.ArgumentParser()
    p.add_argument("prompt")
    p.add_argument("--model", default="EleutherAI/pythia-410m")
    p.add_argument("--limit", type=int, default=200)
    a = p.parse_args()

    tok = AutoTokenizer.from_pretrained(a.model)
    model = AutoModelForCausalLM.from_pretrained(a.model).eval()
    ids = tok(a.prompt, return_tensors="pt").input_ids
    result = greedy(model, ids, a.limit, eos_token_id=tok.eos_token_id)
    print(tok.decode(result[0]))


if __name__ == "__main__":
    main()
