import lightning.pytorch as pl
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM


class DomainLM(pl.LightningModule):
    def __init__(self, checkpoint, smoothing=0.05):
        super().__init__()
        self.lm = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
        self.lm.train()
        self.smoothing = smoothing

    def training_step(self, ids, _):
        logits = self.lm(input_ids=ids).logits
        loss = F.cross_entropy(logits.reshape(-1, logits.size(-1)), ids.reshape(-1), label_smoothing=self.smoothing)  # expect: MLB301
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=2e-5)


def main():
    pl.seed_everything(11)
    packed = torch.load("packed_1024.pt")
    module = DomainLM("HuggingFaceTB/SmolLM2-360M")
    trainer = pl.Trainer(max_steps=4000, precision="bf16-mixed", gradient_clip_val=1.0)
    trainer.fit(module, DataLoader(packed, batch_size=8, shuffle=True))
    module.lm.save_pretrained("smol-domain")


if __name__ == "__main__":
    main()
