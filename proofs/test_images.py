"""MLB501 to MLB509: the harm and its repair, on the real libraries."""

import os
import subprocess
import sys

import pytest
from harness import edit, prove
from helpers import clean

FILES = """
    import cv2
    import numpy as np
    import torch
    from PIL import Image
    from torchvision import transforms

    torch.manual_seed(0)
    halves = np.zeros((16, 16), np.uint8)
    halves[:, 8:] = 8
    Image.fromarray(halves).save("mask.png")
    Image.fromarray(np.dstack([halves * 30, halves * 0, halves * 0])).save("red.png")
"""


def with_files(body):
    return f"{clean(FILES)}\n{clean(body)}"


def test_a_wrapped_error_hides_a_bad_picture():
    buggy = with_files("""
        error = np.mean((cv2.imread("mask.png") - cv2.imread("red.png")) ** 2)
    """)
    buggy, fixed = prove("MLB501", buggy, edit(buggy, '("mask.png") -', '("mask.png").astype(float) -'))
    assert buggy["error"] < 255 < fixed["error"]


def test_bgr_puts_red_where_blue_belongs():
    buggy = with_files("""
        normalise = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        picture = cv2.imread("red.png")
        brightest = int(normalise(transforms.ToTensor()(picture)).mean((1, 2)).argmax())
    """)
    fixed = edit(buggy, 'cv2.imread("red.png")', 'cv2.cvtColor(cv2.imread("red.png"), cv2.COLOR_BGR2RGB)')
    buggy, fixed = prove("MLB502", buggy, fixed)
    assert (buggy["brightest"], fixed["brightest"]) == (2, 0)


@pytest.mark.parametrize(
    "second",
    [
        'import albumentations as A\nresult = A.Normalize()(image=picture)["image"]',
        "from keras.applications.mobilenet_v2 import preprocess_input\nresult = preprocess_input(picture)",
        "from transformers import ViTImageProcessor\nprocessor = ViTImageProcessor(do_resize=False)\n"
        "result = np.asarray(processor(images=picture).pixel_values[0]).transpose(1, 2, 0)",
    ],
    ids=["albumentations", "keras", "transformers"],
)
def test_a_second_scaling_leaves_no_contrast(second):
    buggy = with_files('picture = np.array(Image.open("red.png"), dtype="float32") / 255')
    buggy += f"\n{second}\ncontrast = float(np.ptp(result[..., 0]))\n"
    buggy, fixed = prove("MLB503", buggy, edit(buggy, " / 255", ""))
    assert fixed["contrast"] == pytest.approx(255 * buggy["contrast"], rel=0.01)


def test_interpolation_invents_classes():
    buggy = with_files("""
        mask = transforms.Resize(40)(Image.open("mask.png"))
        counts = torch.nn.functional.one_hot(torch.tensor(np.array(mask)).long(), 9).sum((0, 1))
        classes = int((counts > 0).sum())
    """)
    fixed = edit(buggy, "Resize(40)", "Resize(40, transforms.InterpolationMode.NEAREST)")
    buggy, fixed = prove("MLB504", buggy, fixed)
    assert fixed["classes"] == 2 < buggy["classes"]


def test_separate_draws_put_the_mask_beside_the_object():
    buggy = with_files("""
        from torchvision.transforms import v2

        flip = v2.RandomHorizontalFlip()


        def sample():
            image, mask = Image.open("red.png").convert("RGB"), Image.open("mask.png").convert("L")
            return flip(image), flip(mask)


        samples = [sample() for _ in range(40)]
        apart = sum((np.array(one)[0, 0, 0] > 0) != (np.array(other)[0, 0] > 0) for one, other in samples)
    """)
    buggy, fixed = prove("MLB505", buggy, edit(buggy, "flip(image), flip(mask)", "flip(image, mask)"))
    assert fixed["apart"] == 0
    assert 10 < buggy["apart"] < 30


def test_the_training_subset_gets_the_validation_transform():
    buggy = with_files("""
        import copy

        from torch.utils.data import DataLoader, random_split
        from torchvision import datasets

        large = transforms.Compose([transforms.Resize(8), transforms.ToTensor()])
        train, val = random_split(datasets.FakeData(4, (3, 4, 4), transform=large), [2, 2])
        val.dataset.transform = transforms.ToTensor()
        side = next(iter(DataLoader(train)))[0].shape[-1]
    """)
    fixed = edit(
        buggy, "val.dataset.transform", "val.dataset = copy.copy(val.dataset)\nval.dataset.transform"
    )
    buggy, fixed = prove("MLB506", buggy, fixed)
    assert (buggy["side"], fixed["side"]) == (4, 8)


def test_a_subset_ignores_a_transform_of_its_own():
    buggy = with_files("""
        from torch.utils.data import Subset
        from torchvision import datasets

        val = Subset(datasets.FakeData(4, (3, 4, 4)), [0, 1])
        val.transform = transforms.Resize(8)
        side = val[0][0].width
    """)
    buggy, fixed = prove("MLB509", buggy, edit(buggy, "val.transform", "val.dataset.transform"))
    assert (buggy["side"], fixed["side"]) == (4, 8)


FOLDERS = """
    import os
    import random

    import numpy as np

    for folder, ending in (("first", ".jpg"), ("second", ".png")):
        os.mkdir(folder)
        for number in random.Random(folder).sample(range(20), 20):
            open(f"{folder}/{number:02}{ending}", "w").close()
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other file systems may list names in order")


@on_linux
def test_two_listings_come_in_two_orders():
    buggy = f"""{FOLDERS}
    images, masks = os.listdir("first"), os.listdir("second")
    wrong = sum(image[:2] != mask[:2] for image, mask in zip(images, masks))
    """
    fixed = edit(buggy, "wrong =", "images.sort()\nmasks.sort()\nwrong =")
    buggy, fixed = prove("MLB507", buggy, fixed)
    assert fixed["wrong"] == 0 < buggy["wrong"]


@on_linux
def test_two_folders_number_their_classes_differently():
    buggy = f"""{FOLDERS}
    def numbers(folder):
        return {{name[:2]: number for number, name in enumerate(os.listdir(folder))}}

    agree = numbers("first") == numbers("second")
    """
    buggy, fixed = prove("MLB508", buggy, edit(buggy, "os.listdir(folder)", "sorted(os.listdir(folder))"))
    assert fixed["agree"] and not buggy["agree"]


@pytest.mark.parametrize(("members", "orders"), [("'abcdefgh'", 2), ("range(0, 80, 10)", 1)])
def test_only_a_set_of_strings_has_another_order_in_each_process(members, orders):
    command = [sys.executable, "-S", "-c", f"print(list(set({members})))"]
    seen = {subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(seen) == orders
