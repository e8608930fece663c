import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from transformers import BertModel, BertTokenizer


class IntentNet(nn.Module):
    def __init__(self, n_intents):
        super().__init__()
        self.bert = BertModel.from_pretrained("bert-base-uncased")
        self.drop = nn.Dropout(0.3)
        self.fc = nn.Linear(768, n_intents)

    def forward(self, ids, mask):
        pooled = self.bert(input_ids=ids, attention_mask=mask).pooler_output
        return self.fc(self.drop(pooled))


df = pd.read_csv("utterances.csv")
tk = BertTokenizer.from_pretrained("bert-base-uncased")
enc = tk(df.text.tolist(), padding="max_length", max_length=64, truncation=True, return_tensors="pt")
ds = TensorDataset(enc["input_ids"], enc["attention_mask"], torch.tensor(df.intent_id.values))
dl = DataLoader(ds, batch_size=32, shuffle=True)

net = IntentNet(df.intent_id.nunique()).cuda()
optimizer = torch.optim.AdamW(net.parameters(), lr=2e-5)
net.train()
for ep in range(4):
    for ids, mask, y in dl:
        loss = nn.functional.cross_entropy(net(ids.cuda(), mask.cuda()), y.cuda())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.save(net.state_dict(), f"intent_ep{ep}.bin")
