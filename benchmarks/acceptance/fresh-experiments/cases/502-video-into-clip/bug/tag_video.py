import json

import cv2 as cv
import torch
from PIL import Image
from transformers import CLIPModel, CLIPProcessor


class SceneTagger:
    prompts = ["a red traffic light", "a green traffic light", "an empty road"]

    def __init__(self, repo="openai/clip-vit-base-patch32"):
        self.processor = CLIPProcessor.from_pretrained(repo)
        self.clip = CLIPModel.from_pretrained(repo).eval()

    @torch.inference_mode()
    def tag(self, frame):
        image = Image.fromarray(frame)  # expect: MLB502
        inputs = self.processor(text=self.prompts, images=image, padding=True, return_tensors="pt")
        return self.prompts[self.clip(**inputs).logits_per_image.argmax(-1).item()]


tagger = SceneTagger()
capture = cv.VideoCapture("dashcam.mp4")
timeline = []
while True:
    ok, frame = capture.read()
    if not ok:
        break
    timeline.append({"ms": capture.get(cv.CAP_PROP_POS_MSEC), "tag": tagger.tag(frame)})
capture.release()
with open("timeline.json", "w") as f:
    json.dump(timeline, f)
