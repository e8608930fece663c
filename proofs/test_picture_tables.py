"""Each row of the tables of pictures is run on its real library, and must tell what really comes out."""

import inspect
import pkgutil
import random

import numpy as np
import pytest
from helpers import clean

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.engine import analyse, room_to_run
from flake8_mlbugs.queries.values.pictures import effects, histories
from flake8_mlbugs.queries.values.pictures.channels import FROM_CAFFE
from flake8_mlbugs.queries.values.pictures.facts import Element, Order
from flake8_mlbugs.queries.values.pictures.sources import READERS
from flake8_mlbugs.queries.values.pictures.steps import ROWS, steps_of
from flake8_mlbugs.queries.values.pictures.takers import SELF_SCALING
from flake8_mlbugs.queries.values.pictures.trace import lineage
from flake8_mlbugs.session import Session

START = clean("""
    import albumentations.pytorch, cv2, imageio.v2, imageio.v3, keras, numpy, PIL.Image, PIL.ImageOps
    import scipy.ndimage.interpolation, skimage.data, skimage.io, tensorflow, torch, torchvision.transforms.v2
    from tensorflow.keras.preprocessing.image import ImageDataGenerator

    array = cv2.imread("photos/blue/blue.png")
    floats = array.astype("float32")
    image = PIL.Image.open("photos/blue/blue.png")
    tensor = torchvision.transforms.PILToTensor()(image)
    file = tensorflow.io.read_file("photos/blue/blue.png")
    corners = [[0, 0], [23, 0], [23, 23], [0, 23]]
""")
ARGUMENTS = {
    "cv2.cvtColor": "array, cv2.COLOR_BGR2RGB",
    "cv2.resize": "array, (61, 61)",
    "cv2.warpAffine": "array, cv2.getRotationMatrix2D((12, 12), 20, 1), (24, 24)",
    "cv2.warpPerspective": "array, numpy.array([[1, 0.2, 0], [0.1, 1, 0], [0, 0, 1]]), (24, 24)",
    "cv2.{flip,rotate}": "array, 1",
    "cv2.GaussianBlur": "array, (3, 3), 0",
    "cv2.blur": "array, (3, 3)",
    "cv2.medianBlur": "array, 3",
    "cv2.bilateralFilter": "array, 3, 99, 99",
    "cv2.copyMakeBorder": "array, 1, 1, 1, 1, 0",
    "scipy.ndimage.{,interpolation.}zoom": "array, (1.7, 1.7, 1)",
    "scipy.ndimage.{,interpolation.}rotate skimage.transform.rotate": "array, 20",
    "skimage.transform.resize": "array, (61, 61)",
    "skimage.transform.rescale": "array, 1.7, channel_axis=2",
    "tensorflow.image.resize": "array, (61, 61)",
    "tensorflow.image.convert_image_dtype": "array, tensorflow.float32",
    "tensorflow.image.crop_to_bounding_box": "array, 3, 5, 12, 12",
    "tensorflow.image.random_crop": "array, (12, 12, 3)",
    "tensorflow.image.{adjust_brightness,adjust_contrast,adjust_saturation,adjust_hue}": "array, 0.3",
    "tensorflow.image.random_{brightness,hue}": "array, 0.3",
    "tensorflow.image.random_{contrast,saturation}": "array, 0.2, 0.5",
    "torch.{fliplr,flipud,rot90}": "torch.from_numpy(array)",
    "keras.layers.Rescaling": "1 / 255",
    "keras.layers.Resizing albumentations.Resize": "61, 61",
    "keras.layers.{CenterCrop,RandomCrop} albumentations.{CenterCrop,RandomCrop}": "12, 12",
    "keras.layers.Random{Rotation,Zoom,Contrast,Brightness}": "0.3",
    "keras.layers.RandomTranslation": "0.2, 0.2",
    "albumentations.{Longest,Smallest}MaxSize": "61",
    "albumentations.Crop": "0, 0, 12, 12",
    "albumentations.PadIfNeeded": "30, 30",
    "albumentations.RandomResizedCrop": "(61, 61)",
    "albumentations.RandomSizedCrop": "(10, 20), (61, 61)",
    "albumentations.Affine": "rotate=20",
    "albumentations.OpticalDistortion": "0.5",
    "albumentations.ElasticTransform": "100, 4",
    "albumentations.OneOf": "[albumentations.Rotate()]",
    "PIL.ImageOps.{mirror,flip,grayscale,exif_transpose}": "image",
    "keras.{utils,preprocessing.image}.img_to_array": "image",
    "PIL.Image.open skimage.io.imread imageio.{,v2.,v3.}imread": '"photos/blue/blue.png"',
    "keras.{utils,preprocessing.image}.load_img": '"photos/blue/blue.png"',
    "tensorflow.{io,image}.decode_{jpeg,png,image}": "file",
    "skimage.data.{astronaut,camera,chelsea,coffee,coins}": "",
}
TORCHVISION = {
    "Resize resize RandomResizedCrop": "61",
    "CenterCrop center_crop RandomCrop": "12",
    "Pad pad RandomPosterize": "2",
    "RandomRotation RandomAffine rotate": "20",
    "RandomSolarize": "100",
    "RandomAdjustSharpness GaussianBlur gaussian_blur": "3",
    "ColorJitter adjust_{brightness,contrast,saturation,hue,gamma}": "0.4",
    "ElasticTransform": "200.0",
    "Normalize normalize": "[0.5], [0.5]",
    "ConvertImageDtype convert_image_dtype": "torch.float32",
    "ToDtype to_dtype": "torch.float32, scale=True",
    "RandomApply RandomChoice": "[torchvision.transforms.RandomResizedCrop(61)]",
    "crop": "3, 5, 12, 12",
    "resized_crop": "3, 5, 12, 12, [61, 61]",
    "affine": "20, [0, 0], 1, [0]",
}
TAKE_TENSORS = "ToPILImage to_pil_image ConvertImageDtype convert_image_dtype ToDtype to_dtype RandomErasing"
TAKE_FLOATS = "Normalize normalize GaussianNoise"
OTHER_FORMS = [
    *("image.convert('L')", "image.convert('RGB')", "image.copy()", "image.crop((3, 5, 15, 17))"),
    *(
        "image.resize((61, 61))",
        "image.resize((61, 61), 0)",
        "image.convert('L').convert('P').resize((61, 61), 2)",
    ),
    *("image.rotate(20)", "image.rotate(20, PIL.Image.Resampling.BILINEAR)", "image.transpose(0)"),
    *("tensor.type(torch.float32)", "tensor.float().byte()", "tensor.to(torch.int64)", "numpy.array(image)"),
    *("array / 255", "array * (1 / 255)", "(array / 255) * 255", "array / 127.5 - 1", "array[2:, :, :3]"),
    "cv2.resize(array, (61, 61), interpolation=cv2.INTER_NEAREST)",
    "cv2.resize(array, (61, 61), None, 0, 0, cv2.INTER_CUBIC)",
    "cv2.cvtColor(array, cv2.COLOR_BGR2GRAY)",
    *(f"cv2.imread('photos/blue/blue.png', {flag})" for flag in ("0", "1", "cv2.IMREAD_COLOR_RGB")),
    "cv2.imdecode(numpy.fromfile('photos/blue/blue.png', 'uint8'), cv2.IMREAD_COLOR)",
    "cv2.VideoCapture('photos/blue/blue.png').read()[1]",
    "skimage.transform.resize(array, (61, 61), order=0)",
    "skimage.transform.resize(array, (61, 61), preserve_range=True)",
    "tensorflow.image.resize(array, (61, 61), method='nearest')",
    "torch.nn.functional.interpolate(tensor[None].float(), 61)[0]",
    "torch.nn.functional.interpolate(tensor[None].float(), 61, mode='bilinear')[0]",
    "torchvision.transforms.ToTensor()(floats)",
    "torchvision.transforms.v2.ToDtype(torch.float32)(tensor)",
    "torchvision.transforms.v2.Resize(61)(torchvision.tv_tensors.Mask(tensor))",
    "torchvision.transforms.v2.ColorJitter(0.4)(image, torchvision.tv_tensors.Mask(tensor))[1]",
    "torchvision.transforms.v2.Resize(61)(image, image.copy())[1]",
    "torchvision.datasets.ImageFolder('photos')[0][0]",
    "albumentations.Normalize(1, 2, max_pixel_value=1)(image=floats)['image']",
    "albumentations.Resize(61, 61)(image=array, mask=array)['mask']",
    "next(iter(keras.utils.image_dataset_from_directory('photos', image_size=(24, 24))))[0][0]",
    "next(iter(ImageDataGenerator(rescale=1 / 255).flow_from_directory('photos', (24, 24))))[0][0]",
]
NOT_RUN = split(
    "keras.datasets.{mnist,fashion_mnist,cifar10,cifar100}.load_data "  # they download
    "torchvision.io.{,image.}{read_image,decode_image,decode_jpeg,decode_png} "  # see conftest.py
    "keras.utils.image_dataset_from_directory keras.layers.InputLayer"  # among the other forms; never called
)
SMOOTHING = split("cv2.{GaussianBlur,blur,bilateralFilter,fastNlMeansDenoising,fastNlMeansDenoisingColored}")
"""Who smooths a mask means to, so the table does not count that as blending."""


def looked_up(table, name, default=""):
    return next((given for names, given in table.items() if name in split(names)), default)


def spelled(name):
    """A call of the function or transform on a picture that it takes."""
    last = name.rpartition(".")[2]
    if name.startswith("torchvision.t"):
        given = (
            "tensor"
            if last in TAKE_TENSORS.split()
            else "tensor / 255"
            if last in TAKE_FLOATS.split()
            else "image"
        )
        options = looked_up(TORCHVISION, last)
        if "tv_tensors" in name:
            return f"{name}(tensor)"
        return f"{name}({options})({given})" if last[0].isupper() else f"{name}({given}, {options})"
    if name.startswith("albumentations"):
        return f"{name}({looked_up(ARGUMENTS, name)})(image=array)['image']"
    if name.startswith("keras.layers"):
        return f"{name}({looked_up(ARGUMENTS, name)})(floats[None])[0]"
    return f"{name}({looked_up(ARGUMENTS, name, 'floats.copy()' if 'preprocess' in name else 'array')})"


def exists(name):
    """Some rows are of torchvision's second version only, and some of Albumentations before 2.0."""
    if name in split("albumentations.{Flip,Cutout,RandomBrightness,RandomContrast}"):
        return False
    return (
        ".v2." in name
        or not name.startswith("torchvision.t")
        or hasattr(pkgutil.resolve_name(name.rpartition(".")[0]), name.rpartition(".")[2])
    )


NAMES = [name for name in (*ROWS, *READERS) if "." in name[1:] and name not in NOT_RUN and exists(name)]
FORMS = [*map(spelled, NAMES), *OTHER_FORMS]


@pytest.fixture(scope="module")
def namespace(tmp_path_factory):
    import keras
    from PIL import Image

    folder = tmp_path_factory.mktemp("pictures")
    (folder / "photos/blue").mkdir(parents=True)
    pixels = np.full((24, 24, 3), 40, np.uint8)
    pixels[..., 2] = (
        np.random.default_rng(0).choice([40, 200], (6, 6), p=[0.6, 0.4]).repeat(4, 0).repeat(4, 1)
    )
    Image.fromarray(pixels).save(folder / "photos/blue/blue.png")
    keras.utils.set_random_seed(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(START, found := {})
        yield found


@pytest.fixture(scope="module")
def told():
    """For each form: its one history, and the rows that it went through."""
    session = Session()
    source = START + "".join(f"\nid({each})" for each in FORMS)
    with room_to_run():
        program = analyse(session.project(source, "main.py"), session.models)
    values = [each.first for each in program.calls(Op("builtins.id"))]
    return {
        form: (
            *histories(program, value),
            [step.row for each in lineage(value) for step in steps_of(each) or ()],
        )
        for form, value in zip(FORMS, values, strict=True)
    }


def channels_last(result):
    pixels = np.asarray(result)
    return pixels.transpose(1, 2, 0) if pixels.ndim == 3 and pixels.shape[0] in (1, 3) else pixels


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMS)
def test_a_row_tells_what_comes_out(form, namespace, told):
    picture, rows = told[form]
    assert picture.read, "the tables do not follow it"
    is_random = any(word in form.lower() for word in ("random", "aug", "albumentations", "jitter"))
    random.seed(0)
    runs = [channels_last(eval(form, namespace)) for _ in range(24 if is_random else 1)]
    first, brightest = runs[0], max(float(np.abs(each).max()) for each in runs)
    if picture.element:
        kinds = {Element.BYTE: first.dtype == np.uint8, Element.WHOLE: first.dtype.kind == "i"}
        assert kinds.get(picture.element, first.dtype.kind == "f")
    if "skimage.data" in form:
        return
    is_recoloured = any(effects.recoloured in row.effects for row in rows) and picture.blended
    if any(
        f".{name}.preprocess" in form for name in ("vgg16", "vgg19", "resnet", "resnet50", "imagenet_utils")
    ):
        assert first.min() < -50  # centred for values up to 255, which is all that the rule needs
    else:
        assert len(picture.scalings) == (brightest < 3)
    if is_recoloured:
        assert any(set(np.unique(each)) != {40, 200} for each in runs)
    elif not form.startswith(tuple(SMOOTHING)):
        shades = max(len(np.unique(plane)) for each in runs for plane in np.atleast_3d(each).T)
        assert bool(picture.blended) == (shades > 3)
        if picture.order is Order.GREY:
            assert first.ndim == 2 or first.shape[2] == 1
        elif picture.order and "Grayscale" not in form:
            assert first.mean((0, 1)).argmax() == (0 if picture.order is Order.BGR else 2)
    if rows and rows[0].moves:
        unmoved = [channels_last(namespace[name]) for name in ("array", "image")]
        assert any(not any(np.array_equal(each, other) for other in unmoved) for each in runs)


@pytest.mark.parametrize(
    "name", ["EfficientNetB0", "EfficientNetV2B0", "MobileNetV3Small", "ConvNeXtTiny", "MobileNet"]
)
def test_which_keras_models_scale_their_input(name):
    """Read off the source, since building these takes seconds each."""
    import keras

    source = inspect.getsource(inspect.getmodule(getattr(keras.applications, name)))
    scales = "layers.Rescaling(" in source or "PreStem(" in source
    assert scales == f"keras.applications.{name}".startswith(SELF_SCALING)


@pytest.mark.parametrize(
    "name", [*FROM_CAFFE, "keras.applications.ResNet50V2", "keras.applications.Xception"]
)
def test_which_keras_models_take_bgr(name):
    prepare = inspect.getmodule(pkgutil.resolve_name(name)).preprocess_input
    assert (prepare(np.array([[[255.0, 0, 0]]])).argmax() == 2) == (name in FROM_CAFFE)
