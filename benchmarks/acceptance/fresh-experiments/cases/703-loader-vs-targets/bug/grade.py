import torch
from sklearn.metrics import cohen_kappa_score
from torch.utils.data import DataLoader
from torchvision import models, transforms
from torchvision.datasets import ImageFolder


def predict(net, loader):
    net.eval()
    grades = []
    with torch.inference_mode():
        for fundus, _ in loader:
            grades += net(fundus.cuda()).argmax(1).tolist()
    return grades


def main():
    tf = transforms.Compose([transforms.Resize((384, 384)), transforms.ToTensor()])
    holdout = ImageFolder("retina/holdout", tf)
    loader = DataLoader(holdout, batch_size=48, shuffle=True, num_workers=4)

    net = models.efficientnet_v2_s(num_classes=5)
    net.load_state_dict(torch.load("retina.pt"))
    net.cuda()

    grades = predict(net, loader)
    kappa = cohen_kappa_score(holdout.targets, grades, weights="quadratic")  # expect: MLB703
    print(f"quadratic kappa on {len(holdout)} eyes: {kappa:.4f}")


if __name__ == "__main__":
    main()
