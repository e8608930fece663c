import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

PAD = 0


class Tagger(nn.Module):
    def __init__(self, vocab, tags, dim=128):
        super().__init__()
        self.embed = nn.Embedding(vocab, dim, padding_idx=PAD)
        self.pos = nn.Parameter(torch.zeros(1, 256, dim))
        layer = nn.TransformerEncoderLayer(dim, 4, 512, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 3)
        self.out = nn.Linear(dim, tags)

    def forward(self, words):
        mask = words == PAD
        h = self.embed(words) + self.pos[:, : words.size(1)]
        h = self.encoder(h, src_key_padding_mask=mask)
        return self.out(h)


words, tags = torch.load("conll_padded.pt")
loader = DataLoader(TensorDataset(words, tags), batch_size=32, shuffle=True)
model = Tagger(vocab=30000, tags=10)
loss_fn = nn.CrossEntropyLoss(ignore_index=PAD)
opt = torch.optim.Adam(model.parameters(), 5e-4)
for epoch in range(15):
    for w, t in loader:
        opt.zero_grad()
        loss = loss_fn(model(w).flatten(0, 1), t.flatten())
        loss.backward()
        opt.step()
    print("epoch", epoch, "last batch", loss.item())
torch.save(model.state_dict(), "tagger.pt")
