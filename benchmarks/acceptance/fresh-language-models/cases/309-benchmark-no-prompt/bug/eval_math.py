"""Zero-shot GSM8K."""

import json
import re

from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer

name = "Qwen/Qwen2.5-3B-Instruct"
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModelForCausalLM.from_pretrained(name, device_map="auto").eval()
problems = load_dataset("openai/gsm8k", "main", split="test")

results = []
for problem in problems:
    messages = [
        {"role": "system", "content": "Solve the problem. End with the final number."},
        {"role": "user", "content": problem["question"]},
    ]
    inputs = tokenizer.apply_chat_template(messages, return_dict=True, return_tensors="pt")  # expect: MLB309
    inputs = inputs.to(model.device)
    generated = model.generate(**inputs, max_new_tokens=512, do_sample=False)
    text = tokenizer.decode(generated[0][inputs["input_ids"].shape[-1] :], skip_special_tokens=True)
    numbers = re.findall(r"-?\d+", text.replace(",", ""))
    gold = problem["answer"].split("####")[-1].strip().replace(",", "")
    results.append({"output": text, "correct": bool(numbers) and numbers[-1] == gold})

accuracy = sum(r["correct"] for r in results) / len(results)
print(f"exact match: {accuracy:.1%}")
with open("gsm8k_outputs.json", "w") as out:
    json.dump(results, out, indent=1)
