import torch
from torchvision.models import mobilenet_v3_small

checkpoint = torch.load("out/signs.ckpt", map_location="cpu")
model = mobilenet_v3_small(num_classes=checkpoint["classes"])
model.load_state_dict(checkpoint["state_dict"], strict=False)  # expect: MLB411
model.eval()
torch.onnx.export(model, (torch.zeros(1, 3, 96, 96),), "out/signs.onnx")
print("exported")
