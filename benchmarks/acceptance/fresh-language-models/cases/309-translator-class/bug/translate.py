import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


class Translator:
    def __init__(self, repo, language):
        self.language = language
        self.tok = AutoTokenizer.from_pretrained(repo, padding_side="left")
        self.llm = AutoModelForCausalLM.from_pretrained(repo).to("cuda").eval()

    def _prompt(self, sentence):
        turns = [{"role": "user", "content": f"Translate into {self.language}:\n{sentence}"}]
        return self.tok.apply_chat_template(turns, tokenize=False, add_generation_prompt=False)  # expect: MLB309

    @torch.inference_mode()
    def translate(self, sentences):
        prompts = [self._prompt(s) for s in sentences]
        batch = self.tok(prompts, padding=True, add_special_tokens=False, return_tensors="pt").to("cuda")
        ids = self.llm.generate(**batch, max_new_tokens=200)
        return self.tok.batch_decode(ids[:, batch.input_ids.size(1) :], skip_special_tokens=True)


if __name__ == "__main__":
    translator = Translator("HuggingFaceTB/SmolLM2-1.7B-Instruct", "French")
    lines = sys.stdin.read().splitlines()
    for offset in range(0, len(lines), 8):
        for result in translator.translate(lines[offset : offset + 8]):
            print(result.strip())
