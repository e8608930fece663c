import torch
import torch.nn as nn
from accelerate import Accelerator, notebook_launcher
from torch.utils.data import DataLoader, TensorDataset


def training_function(epochs=30):
    accelerator = Accelerator()
    beats, rhythm = torch.load("ecg_train.pt")
    dl = DataLoader(TensorDataset(beats, rhythm), batch_size=256, shuffle=True)
    net = nn.Sequential(
        nn.Conv1d(12, 64, 7), nn.ReLU(),
        nn.Conv1d(64, 128, 5), nn.ReLU(),
        nn.AdaptiveMaxPool1d(1), nn.Flatten(), nn.Linear(128, 5),
    )
    opt = torch.optim.AdamW(net.parameters(), lr=2e-3)
    net, opt, dl = accelerator.prepare(net, opt, dl)

    total_steps = epochs * len(dl)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(opt, T_max=total_steps)  # expect: MLB403
    decay = accelerator.prepare(decay)

    for epoch in range(epochs):
        for x, y in dl:
            loss = nn.functional.cross_entropy(net(x), y)
            accelerator.backward(loss)
            opt.step()
            decay.step()
            opt.zero_grad()
        accelerator.print(epoch, decay.get_last_lr())
    accelerator.save_model(net, "ecg")


notebook_launcher(training_function, num_processes=4)
