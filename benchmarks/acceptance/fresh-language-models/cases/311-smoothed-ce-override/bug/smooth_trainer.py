import torch
import torch.nn.functional as F
from datasets import load_from_disk
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForSeq2Seq, Trainer, TrainingArguments


class SmoothedTrainer(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):  # expect: MLB311
        labels = inputs.pop("labels")
        outputs = model(**inputs)
        logits = outputs.logits[:, :-1].flatten(0, 1).float()
        targets = labels[:, 1:].flatten()
        loss = F.cross_entropy(logits, targets, ignore_index=-100, label_smoothing=0.1)
        return (loss, outputs) if return_outputs else loss


tokenizer = AutoTokenizer.from_pretrained("Qwen/Qwen2.5-0.5B")
model = AutoModelForCausalLM.from_pretrained("Qwen/Qwen2.5-0.5B", dtype=torch.float32)
training_args = TrainingArguments(
    output_dir="runs/smoothed",
    per_device_train_batch_size=2,
    gradient_accumulation_steps=16,
    learning_rate=1e-5,
    bf16=True,
    logging_steps=5,
)
trainer = SmoothedTrainer(
    model=model,
    args=training_args,
    train_dataset=load_from_disk("data/tokenized"),
    data_collator=DataCollatorForSeq2Seq(tokenizer),
)
trainer.train()
trainer.save_model()
