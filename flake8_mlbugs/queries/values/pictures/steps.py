"""The functions, transforms and layers that make one picture of another."""

from __future__ import annotations

from collections.abc import Iterator

from flake8_mlbugs.core.run.registry import split
from flake8_mlbugs.core.values.call import Call
from flake8_mlbugs.core.values.graph import COMPARISONS
from flake8_mlbugs.core.values.kinds import Const, Value, constant, contents_of, library_name
from flake8_mlbugs.domain import ops
from flake8_mlbugs.domain.ops import Op
from flake8_mlbugs.queries.values.pictures import effects as does
from flake8_mlbugs.queries.values.pictures.facts import Effect, Element, Form, Order, Row, Step, number

ROWS: dict[str, Row] = {}
"""By the `op` of a function or a method, and by the class of a transform or a layer."""
OF_LAYERS = (ops.IMAGE_TRANSFORM, ops.AUGMENT, ops.KERAS_LAYER)
GENERATOR = "keras.preprocessing.image.ImageDataGenerator"

_TORCHVISION = "torchvision.transforms.{,v2.}"
_FUNCTIONAL = _TORCHVISION + "functional."
_ALBUMENTATIONS = "albumentations."
_KERAS_IMAGES = "keras.{utils,preprocessing.image}."
_CHOOSERS = frozenset(split(f"{_TORCHVISION}Random{{Apply,Choice}} albumentations.OneOf"))
_X = "input|x|a|img|image|images|inpt|src|data|tensor|pic|obj|object"
_ARRAY = does.as_form(Form.ARRAY)
_LINEAR, _NEAREST = does.resampled(True), does.resampled(False)
_NO_ORDER = does.in_order(None)


def _row(
    prefix: str, names: str, params: str, *effects: Effect, moves: bool = False, draws: bool = False
) -> None:
    row = Row(params, effects, moves, draws)
    ROWS.update(dict.fromkeys(split([prefix + each for each in split(names)]), row))


def _neutral(neutral: tuple[Op, ...], params: str, *effects: Effect) -> None:
    ROWS.update(dict.fromkeys(neutral, Row(params, effects)))


# Arrays
_neutral((ops.COPY, ops.DETACH, ops.DATA, ops.NUMPY, ops.IDENTITY, ops.CARRIED, ops.MOVED_ALONG), _X)
_neutral((ops.RESHAPE, ops.SQUEEZE, ops.UNSQUEEZE, ops.FLATTEN, ops.PERMUTE, ops.MOVEAXIS, ops.TRANSPOSE), _X)
_neutral((ops.BATCH, ops.BATCHED, ops.ELEMENT, ops.PART, ops.SHUFFLE, ops.PAD, ops.REARRANGE), _X)
_neutral((ops.STACK, ops.CAT, ops.REPEAT, ops.TILE, ops.EXPAND, ops.CLAMP), _X)
_neutral((ops.TENSOR, ops.CAST), f"{_X} dtype", does.cast, _ARRAY)
_neutral((ops.TO,), f"{_X} dtype", does.cast, does.to_array)
_neutral(tuple(COMPARISONS), _X, does.thresholded)
_neutral((ops.GETITEM,), _X, does.indexed)
_neutral((ops.MUL,), _X, does.times)
_neutral((ops.DIV,), _X, does.divided)
_neutral((ops.ADD, ops.SUB), _X, does.shifted)
_neutral((ops.ROUND,), _X, does.rounded)
_neutral((ops.INTERPOLATE,), f"{_X} size scale_factor interpolation|mode", _NEAREST)
_row("", ops.REORDER, _X, _NO_ORDER, moves=True)
_row("numpy.", "uint8 int32 int64 float32 float64 ascontiguousarray", f"{_X} dtype", does.cast, _ARRAY)
_row("", ".type .byte", f"{_X} dtype", does.cast, _ARRAY)
_row("", ".copy", _X)
_row("", "numpy.{fliplr,flipud,rot90} torch.{fliplr,flipud,rot90}", _X, moves=True)
_row("scipy.ndimage.", "{,interpolation.}zoom", f"{_X} zoom output interpolation|order", _LINEAR)
_row(
    "scipy.ndimage.",
    "{,interpolation.}rotate",
    f"{_X} angle axes reshape output interpolation|order",
    _LINEAR,
    moves=True,
)

# OpenCV
_row("cv2.", "cvtColor", f"{_X} code", does.in_colours)
_row("cv2.", "resize", f"{_X} dsize dst fx fy interpolation", _LINEAR, _ARRAY)
_row("cv2.", "warpAffine warpPerspective", f"{_X} M dsize dst interpolation|flags", _LINEAR, moves=True)
_row("cv2.", "flip rotate", _X, moves=True)
_row("cv2.", "copyMakeBorder GaussianBlur medianBlur blur bilateralFilter fastNlMeansDenoising{,Colored}", _X)

# Pillow
_row("PIL.Image.", "fromarray", f"{_X} mode", does.from_array)
_row("PIL.ImageOps.", "mirror flip", _X, moves=True)
_row("PIL.ImageOps.", "exif_transpose", _X)
_row("PIL.ImageOps.", "grayscale", _X, does.in_order(Order.GREY))
_row(".", "convert", "self mode", does.in_mode)
_row(".", "resize", "self size interpolation|resample", _LINEAR)
_row(".", "rotate", "self angle interpolation|resample", _NEAREST, moves=True)
_row(".", "crop transpose", "self", moves=True)

# scikit-image
_WARP = "interpolation|order mode cval clip preserve_range"
_row("skimage.transform.", "resize rescale", f"{_X} size {_WARP}", _LINEAR, does.warped)
_row("skimage.transform.", "rotate", f"{_X} angle resize center {_WARP}", _LINEAR, does.warped, moves=True)
_row("skimage.", "img_as_float{,32,64}", _X, does.scaled_if_bytes, _ARRAY)
_row("skimage.", "img_as_ubyte", _X, does.unscaled, does.as_element(Element.BYTE), _ARRAY)
_row("skimage.color.", "rgb2gray", f"{_X}|rgb", does.scaled_if_bytes, does.in_order(Order.GREY))

# torchvision
for _prefix, _first, _names in (
    (_TORCHVISION, "", "ToTensor PILToTensor ToImage ToPILImage ConvertImageDtype ToDtype Normalize Resize"),
    (
        _FUNCTIONAL,
        _X,
        "to_tensor pil_to_tensor to_image to_pil_image convert_image_dtype to_dtype normalize resize",
    ),
):
    _to_tensor, _as_is, _to_image, _to_pillow, _convert, _to_dtype, _normalize, _resize = _names.split()
    _row(_prefix, _to_tensor, _first, does.scaled_if_bytes, _ARRAY)
    _row(_prefix, f"{_as_is} {_to_image}", _first, does.to_array)
    _row(_prefix, _to_pillow, _first, does.to_pillow)
    _row(_prefix, _convert, f"{_first} dtype", does.converted)
    _row(_prefix, _to_dtype, f"{_first} dtype scale", does.to_dtype)
    _row(_prefix, _normalize, f"{_first} mean std", does.standardised, does.recoloured)
    _row(_prefix, _resize, f"{_first} size interpolation", _LINEAR)
_row(_TORCHVISION, "CenterCrop Pad ToPureTensor RGB RandomErasing RandomApply RandomChoice", "transforms")
_row(_TORCHVISION, "Grayscale", "", does.in_order(Order.GREY))
_row(_TORCHVISION, "RandomGrayscale", "")
_row(_TORCHVISION, "Random{HorizontalFlip,VerticalFlip,Crop,ZoomOut}", "", moves=True)
_row(_TORCHVISION, "RandomRotation", "degrees interpolation", _NEAREST, moves=True)
_row(_TORCHVISION, "RandomAffine", "degrees translate scale shear interpolation", _NEAREST, moves=True)
_row(_TORCHVISION, "RandomResizedCrop", "size scale ratio interpolation", _LINEAR, moves=True)
_row(_TORCHVISION, "RandomPerspective ElasticTransform", "amount p interpolation", _LINEAR, moves=True)
_row(_TORCHVISION, "AutoAugment RandAugment TrivialAugmentWide AugMix", "", does.recoloured, moves=True)
_row(
    _TORCHVISION,
    "ColorJitter GaussianBlur GaussianNoise "
    "Random{Invert,Posterize,Solarize,Autocontrast,Equalize,AdjustSharpness,PhotometricDistort}",
    "",
    does.recoloured,
)
_row(_FUNCTIONAL, "center_crop pad", _X)
_row(_FUNCTIONAL, "hflip vflip horizontal_flip vertical_flip crop", _X, moves=True)
_row(_FUNCTIONAL, "rotate", f"{_X} angle interpolation|resample", _NEAREST, moves=True)
_row(_FUNCTIONAL, "affine", f"{_X} angle translate scale shear interpolation", _NEAREST, moves=True)
_row(_FUNCTIONAL, "resized_crop", f"{_X} top left height width size interpolation", _LINEAR, moves=True)
_row(_FUNCTIONAL, "adjust_{brightness,contrast,saturation,hue,gamma} gaussian_blur", _X, does.recoloured)
_row("torchvision.tv_tensors.", "Image", _X, does.cast, _ARRAY)
_row("torchvision.tv_tensors.", "Mask", _X, does.cast, does.as_form(Form.MASK))

# Albumentations, for what it is given as `image`
_row(
    _ALBUMENTATIONS, "Normalize", "mean std max_pixel_value normalization", does.standardised, does.recoloured
)
_row(_ALBUMENTATIONS, "ToFloat", "max_value", does.to_float)
_row(_ALBUMENTATIONS, "{,pytorch.}ToTensorV2 CenterCrop Crop PadIfNeeded OneOf", "transforms")
_row(_ALBUMENTATIONS, "{Coarse,Grid,Pixel}Dropout Cutout", "")
_row(_ALBUMENTATIONS, "Resize", "height width interpolation", _LINEAR)
_row(_ALBUMENTATIONS, "{Longest,Smallest}MaxSize", "", _LINEAR)
_row(_ALBUMENTATIONS, "{,Horizontal,Vertical}Flip Transpose RandomRotate90 D4 RandomCrop", "", moves=True)
_row(
    _ALBUMENTATIONS,
    "Random{ResizedCrop,SizedCrop,Scale} ShiftScaleRotate Rotate SafeRotate Affine Perspective "
    "ElasticTransform {Grid,Optical}Distortion",
    "",
    _LINEAR,
    moves=True,
)
_row(
    _ALBUMENTATIONS,
    "Random{BrightnessContrast,Gamma} ColorJitter GaussNoise HueSaturationValue RGBShift "
    "{Advanced,Glass,Zoom}Blur Defocus Emboss Equalize ImageCompression InvertImg "
    "Posterize MultiplicativeNoise Random{Fog,Rain,Shadow,Snow,SunFlare,ToneCurve} Solarize "
    "UnsharpMask ToSepia "
    "{,Gaussian,Motion}Blur CLAHE Sharpen ISONoise Random{Brightness,Contrast}",
    "",
    does.recoloured,
)
_row(_ALBUMENTATIONS, "MedianBlur Downscale FancyPCA", "")

# TensorFlow and Keras
_IMAGE = "tensorflow.image."
_row(_IMAGE, "resize", f"{_X} size interpolation|method", _LINEAR, does.as_element(None))
_row(_IMAGE, "convert_image_dtype", f"{_X} dtype", does.converted)
_row(_IMAGE, "flip_left_right flip_up_down rot90 crop_to_bounding_box", _X, moves=True)
_row(_IMAGE, "random_flip_{left_right,up_down}", f"{_X} seed", moves=True, draws=True)
_row(_IMAGE, "random_crop", f"{_X}|value size seed", moves=True, draws=True)
_row(_IMAGE, "{random,adjust}_{brightness,contrast,saturation,hue}", _X, does.recoloured)
_row(_KERAS_IMAGES, "img_to_array", _X, does.as_element(Element.FLOAT), _ARRAY)
_row("keras.layers.", "InputLayer Identity CenterCrop ZeroPadding2D", "")
_row("keras.layers.", "Rescaling", "scale offset", does.rescaled)
_row("keras.layers.", "Resizing", "height width interpolation", _LINEAR, does.as_element(None))
_row("keras.layers.", "RandomFlip RandomCrop", "", does.as_element(None), moves=True, draws=True)
_row(
    "keras.layers.",
    "Random{Rotation,Zoom,Translation}",
    "",
    _LINEAR,
    does.as_element(None),
    moves=True,
    draws=True,
)
_row("keras.layers.", "RandomContrast RandomBrightness", "", does.recoloured, does.as_element(None))
SCALING_PREPROCESSORS = split(
    "keras.applications.{vgg16,vgg19,resnet,resnet50,resnet_v2,densenet,xception,inception_v3,"
    "inception_resnet_v2,nasnet,mobilenet,mobilenet_v2,imagenet_utils}.preprocess_input"
)
IDLE_PREPROCESSORS = split(
    "keras.applications.{efficientnet,efficientnet_v2,mobilenet_v3,convnext}.preprocess_input"
)
"""Their models scale for themselves."""
ROWS.update(dict.fromkeys(SCALING_PREPROCESSORS, Row(_X, (does.scaled, _NO_ORDER))))
ROWS.update(dict.fromkeys(IDLE_PREPROCESSORS, Row(_X, ())))
_GENERATOR_SCALE = Row("* scale|rescale", (does.rescaled,))


def steps_of(value: Value) -> list[Step] | None:
    """The steps of the one call that made a value of another picture; None if the tables lack it."""
    call = value.origin
    if call is None or (call.op == ops.GETITEM and isinstance(constant(call.args[-1]), str)):
        return None
    layer = call.layer
    if call.op == ops.ELEMENT and layer and GENERATOR in layer.types:
        return _of_generator(call, layer)
    if call.op in OF_LAYERS:
        return _of_layer(call, layer) if layer else None
    row = ROWS.get(call.name if "." in call.name else "") or ROWS.get(call.op)
    return [Step(call, call, row)] if row else None


def picture_given(steps: list[Step]) -> Value:
    step = steps[0]
    is_factor_first = step.at.op == ops.MUL and len(step.at.args) == 2 and number(step.given) is not None
    return step.at.args[1] if is_factor_first else step.given


def _of_layer(call: Call, layer: Value) -> list[Step] | None:
    name, options = layer.types[0] if layer.types else "", layer.arguments
    if name == "keras.Sequential" and call.result and call.result.shape and (call.result.shape.rank or 0) > 2:
        return [Step(call, call, ROWS[ops.IDENTITY])]  # it only gives its input the shape that it declares
    if options is None or name not in ROWS or getattr(layer, "cls", None):
        return None
    own = Step(call, options, ROWS[name])
    if name not in _CHOOSERS:
        return [own]
    inner = [_of_layer(call, each) for each in contents_of(own.option("transforms") or Value())]
    return [step for each in inner for step in each or ()] if inner and all(inner) else None


def _of_generator(call: Call, generator: Value) -> list[Step] | None:
    """Its `preprocessing_function` comes before its `rescale`."""
    options = generator.arguments
    if options is None or options.args or options.open_keywords:
        return None
    steps = [Step(call, options, ROWS[ops.IDENTITY])]
    function = options.keywords.get("preprocessing_function")
    if function and not isinstance(function, Const):
        if (row := ROWS.get(library_name(function))) is None:
            return None
        steps.append(Step(call, options, row, "preprocessing_function"))
    if any(name.endswith(("_normalization", "_whitening")) for name in options.keywords):
        return None
    if options.const("rescale") is not None:
        steps.append(Step(call, options, _GENERATOR_SCALE, "rescale"))
    return steps


def ops_with(effect: Effect) -> Iterator[Op]:
    """Those of the calls that may have this effect."""
    yield from OF_LAYERS
    yield from (Op(name) for name, row in ROWS.items() if effect in row.effects)
