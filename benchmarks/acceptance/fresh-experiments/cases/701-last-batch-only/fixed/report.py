import json

import torch
import torchvision
from torchvision import transforms

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
tf = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.5,) * 3, (0.5,) * 3)])
testset = torchvision.datasets.STL10("data", split="test", transform=tf)
testloader = torch.utils.data.DataLoader(testset, batch_size=200)

net = torchvision.models.densenet121(num_classes=10)
net.load_state_dict(torch.load("stl10_densenet.pth", map_location="cpu"))
net.to(device)
net.eval()

correct = 0
total = 0
with torch.no_grad():
    for images, labels in testloader:
        images, labels = images.to(device), labels.to(device)
        _, predicted = torch.max(net(images), 1)
        total += labels.size(0)
        correct += (predicted == labels).sum().item()

test_accuracy = 100 * correct / total
print("Accuracy on the test images: %.2f %%" % test_accuracy)

with open("results.json", "w") as fp:
    json.dump({"dataset": "stl10", "accuracy": test_accuracy}, fp)
