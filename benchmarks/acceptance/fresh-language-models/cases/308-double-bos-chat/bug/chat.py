import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL_ID = "meta-llama/Llama-3.1-8B-Instruct"
tokenizer = AutoTokenizer.from_pretrained(MODEL_ID)
model = AutoModelForCausalLM.from_pretrained(MODEL_ID, dtype=torch.bfloat16, device_map="auto")


def reply(history):
    prompt = tokenizer.apply_chat_template(history, tokenize=False, add_generation_prompt=True)
    inputs = tokenizer(prompt, return_tensors="pt").to(model.device)  # expect: MLB308
    output = model.generate(**inputs, max_new_tokens=400, do_sample=True, temperature=0.7)
    return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


def main():
    history = [{"role": "system", "content": "You are a patient maths tutor."}]
    while True:
        try:
            line = input("> ").strip()
        except EOFError:
            break
        if not line:
            continue
        history.append({"role": "user", "content": line})
        answer = reply(history)
        history.append({"role": "assistant", "content": answer})
        print(answer)


if __name__ == "__main__":
    main()
