import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling

from instructions import InstructionSet

tok = AutoTokenizer.from_pretrained("facebook/opt-125m")
net = AutoModelForCausalLM.from_pretrained("facebook/opt-125m", dtype=torch.float32).cuda()
collate = DataCollatorForLanguageModeling(tokenizer=tok, mlm=False)  # expect: MLB304
loader = DataLoader(InstructionSet("alpaca.json", tok), batch_size=1, shuffle=True, collate_fn=collate)
optimizer = torch.optim.AdamW(net.parameters(), lr=1e-5)

net.train()
for i, batch in enumerate(loader, 1):
    batch = {k: v.cuda() for k, v in batch.items()}
    loss = net(**batch).loss / 16
    loss.backward()
    if i % 16 == 0:
        optimizer.step()
        optimizer.zero_grad()
        print(i, loss.item() * 16)
net.save_pretrained("opt-instruct")
