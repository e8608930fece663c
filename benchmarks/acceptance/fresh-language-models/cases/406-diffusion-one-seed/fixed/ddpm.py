import torch
import torch.nn.functional as F
from accelerate import Accelerator
from accelerate.utils import set_seed
from diffusers import DDPMScheduler, UNet2DModel
from torchvision import datasets, transforms

SEED = 42

accelerator = Accelerator()
set_seed(SEED, device_specific=True)

prep = transforms.Compose([transforms.Resize((64, 64)), transforms.ToTensor(), transforms.Normalize([0.5], [0.5])])
flowers = torch.utils.data.DataLoader(datasets.Flowers102("data", transform=prep), batch_size=16, shuffle=True)
unet = UNet2DModel(sample_size=64)
noiser = DDPMScheduler(num_train_timesteps=1000)
optimizer = torch.optim.AdamW(unet.parameters(), lr=1e-4)
unet, optimizer, flowers = accelerator.prepare(unet, optimizer, flowers)

for epoch in range(200):
    for clean, _ in flowers:
        noise = torch.randn_like(clean)
        t = torch.randint(0, 1000, (clean.shape[0],), device=clean.device)
        predicted = unet(noiser.add_noise(clean, noise, t), t).sample
        loss = F.mse_loss(predicted, noise)
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    if accelerator.is_main_process and epoch % 20 == 0:
        accelerator.unwrap_model(unet).save_pretrained(f"ddpm/{epoch}")
