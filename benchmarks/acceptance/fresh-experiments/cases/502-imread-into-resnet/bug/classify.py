import sys

import cv2
import torch
from torchvision import transforms
from torchvision.models import ResNet50_Weights, resnet50

weights = ResNet50_Weights.IMAGENET1K_V2
model = resnet50(weights=weights).eval()
preprocess = transforms.Compose([
    transforms.ToTensor(),
    transforms.Normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]),
])


def top5(path):
    img = cv2.imread(path)
    if img is None:
        raise FileNotFoundError(path)
    img = cv2.resize(img, (224, 224), interpolation=cv2.INTER_AREA)
    with torch.no_grad():
        probs = model(preprocess(img).unsqueeze(0)).softmax(dim=1)[0]  # expect: MLB502
    best = probs.topk(5)
    return [(weights.meta["categories"][i], p) for i, p in zip(best.indices.tolist(), best.values.tolist())]


if __name__ == "__main__":
    for file in sys.argv[1:]:
        print(file)
        for label, p in top5(file):
            print(f"  {p:6.1%} {label}")
