"""The library-neutral operations of ML, with those of Python itself.

A library call that is none of these has its dotted name, or ".method", as its operation: write those
as `Op("torch.load")` and `Op(".values")`.
"""

from flake8_mlbugs.core.values.ops import *  # noqa: F403
from flake8_mlbugs.core.values.ops import Op as Op

# Elementwise
ABS = Op("abs")
SIGN = Op("sign")
SQRT = Op("sqrt")
SQUARE = Op("square")
EXP = Op("exp")
LOG = Op("log")
LOG1P = Op("log1p")
SIN = Op("sin")
COS = Op("cos")
FLOOR = Op("floor")
CEIL = Op("ceil")
ROUND = Op("round")
CLAMP = Op("clamp")
MAXIMUM = Op("maximum")
MINIMUM = Op("minimum")
WHERE = Op("where")
MASKED_FILL = Op("masked_fill")
TRIANGLE = Op("triangle")
"""`tril` and `triu`."""
POINTWISE = Op("pointwise")
"""Any other function of each entry alone."""

# Activations
RELU = Op("relu")
TANH = Op("tanh")
SIGMOID = Op("sigmoid")
LOG_SIGMOID = Op("log_sigmoid")
SOFTMAX = Op("softmax")
LOG_SOFTMAX = Op("log_softmax")
GUMBEL_SOFTMAX = Op("gumbel_softmax")
ACTIVATION = Op("activation")
"""Any other activation function."""
IDENTITY = Op("identity")

# Reductions and rankings
SUM = Op("sum")
MEAN = Op("mean")
PROD = Op("prod")
MAX = Op("max")
MIN = Op("min")
AMAX = Op("amax")
"""`amax` and `amin`, which give no indices."""
STD = Op("std")
VAR = Op("var")
MEDIAN = Op("median")
ANY = Op("any")
ALL = Op("all")
NORM = Op("norm")
LOGSUMEXP = Op("logsumexp")
CUMSUM = Op("cumsum")
"""`cumprod` too."""
ARGMAX = Op("argmax")
ARGMIN = Op("argmin")
ARGSORT = Op("argsort")
TOPK = Op("topk")

# Products
DOT = Op("dot")
OUTER = Op("outer")
AS_COMPLEX = Op("as_complex")
AS_REAL = Op("as_real")
POLAR = Op("polar")
STEPS_FIRST_ATTENTION = Op("steps_first_attention")
"""Attention on `[batch, steps, heads, width]`, as in FlashAttention and JAX."""
CACHED_STEPS = Op("cached_steps")
"""Keys or values, with those of earlier steps that a cache has kept."""
EINSUM = Op("einsum")
NAMED_EINSUM = Op("named_einsum")
"""The `einsum` of einops."""
COSINE_SIMILARITY = Op("cosine_similarity")
SIMILARITY = Op("similarity")

# Shapes
SHAPE = Op("shape")
SIZE = Op("size")
RESHAPE = Op("reshape")
RESHAPE_AS = Op("reshape_as")
FLATTEN = Op("flatten")
UNFLATTEN = Op("unflatten")
SQUEEZE = Op("squeeze")
UNSQUEEZE = Op("unsqueeze")
TRANSPOSE = Op("transpose")
PERMUTE = Op("permute")
MOVEAXIS = Op("moveaxis")
REARRANGE = Op("rearrange")
EXPAND = Op("expand")
REPEAT = Op("repeat")
TILE = Op("tile")
PAD = Op("pad")
PAD_SEQUENCE = Op("pad_sequence")
PAD_SEQUENCES = Op("pad_sequences")
REORDER = Op("reorder")
"""`flip` and `roll`."""

# Joining, cutting and picking
CAT = Op("cat")
STACK = Op("stack")
STACKED = Op("stacked")
CHUNK = Op("chunk")
SPLIT = Op("split")
UNBIND = Op("unbind")
GATHER = Op("gather")
INDEX_SELECT = Op("index_select")
ONE_HOT = Op("one_hot")

# New arrays
TENSOR = Op("tensor")
"""An array made of given data."""
NEW = Op("new")
"""`zeros`, `ones`, `empty` and `full`."""
NEW_LIKE = Op("new_like")
NEW_SIZED = Op("new_sized")
"""`x.new_zeros(size)` and its kin."""
ARANGE = Op("arange")
LINSPACE = Op("linspace")
EYE = Op("eye")
RANDOM = Op("random")
RANDOM_LIKE = Op("random_like")
TENSORFLOW_RANDOM = Op("tensorflow_random")

# Conversions
COPY = Op("copy")
CAST = Op("cast")
TO = Op("to")
"""`to`, `cuda` and `cpu` of a tensor."""
DETACH = Op("detach")
DATA = Op("data")
"""The attribute `x.data`."""
NUMPY = Op("numpy")
ITEM = Op("item")
TOLIST = Op("tolist")
OVERWRITE = Op("overwrite")
"""An in-place method that is no other operation."""

# Layers
LINEAR = Op("linear")
CONV = Op("conv")
CONV_TRANSPOSE = Op("conv_transpose")
EMBEDDING = Op("embedding")
POOL = Op("pool")
ADAPTIVE_POOL = Op("adaptive_pool")
INTERPOLATE = Op("interpolate")
PIXEL_SHUFFLE = Op("pixel_shuffle")
DROPOUT = Op("dropout")
BATCH_NORM = Op("batch_norm")
LAYER_NORM = Op("layer_norm")
NORMALIZE = Op("normalize")
RNN = Op("rnn")
RNN_CELL = Op("rnn_cell")
RNN_STATE = Op("rnn_state")
"""The last hidden state of a recurrent layer."""
RNN_MEMORY = Op("rnn_memory")
"""The last cell state of an LSTM."""
ATTENTION = Op("attention")
ATTENTION_WEIGHTS = Op("attention_weights")
SCALED_DOT_PRODUCT_ATTENTION = Op("scaled_dot_product_attention")
TRANSFORMER = Op("transformer")

# Losses and metrics
CROSS_ENTROPY = Op("cross_entropy")
NLL_LOSS = Op("nll_loss")
BINARY_CROSS_ENTROPY = Op("binary_cross_entropy")
BINARY_CROSS_ENTROPY_WITH_LOGITS = Op("binary_cross_entropy_with_logits")
MULTILABEL_SOFT_MARGIN_LOSS = Op("multilabel_soft_margin_loss")
CTC_LOSS = Op("ctc_loss")
KL_DIV = Op("kl_div")
POISSON_NLL_LOSS = Op("poisson_nll_loss")
MSE_LOSS = Op("mse_loss")
L1_LOSS = Op("l1_loss")
SMOOTH_L1_LOSS = Op("smooth_l1_loss")
HUBER_LOSS = Op("huber_loss")
UNKNOWN_LOSS = Op("unknown_loss")
"""A loss whose formula is not modelled."""
KERAS_LOSS = Op("keras_loss")
METRIC = Op("metric")

# Distributions
SAMPLE = Op("sample")
RSAMPLE = Op("rsample")
LOG_PROB = Op("log_prob")
ENTROPY = Op("entropy")
KL_DIVERGENCE = Op("kl_divergence")

# Networks
FORWARD = Op("forward")
GENERATE = Op("generate")
PARAMETER = Op("parameter")
NEW_PARAMETER = Op("new_parameter")
PARAMETERS = Op("parameters")
STATE_DICT = Op("state_dict")
TRAINING = Op("training")
"""The attribute `module.training`."""
MOVE_MODULE = Op("move_module")
"""`to`, `cuda` and their kin, of a module."""
COMPILE = Op("compile")

# Training
GRADIENT = Op("gradient")
"""Gradients that are returned as a value, not stored on the parameters."""
CLIP_GRADIENTS = Op("clip_gradients")
ALL_REDUCE = Op("all_reduce")
STEP_COUNT = Op("step_count")
SET_EPOCH = Op("set_epoch")
SCALER_SCALE = Op("scaler_scale")
SCALED_FOR_BLOCK = Op("scaled_for_block")
"""A scaled loss whose gradients are unscaled at the end of a `with` block."""
SCALER_STEP = Op("scaler_step")
SCALER_UPDATE = Op("scaler_update")
SCALER_GET_SCALE = Op("scaler_get_scale")

# Data sets and loaders
BATCH = Op("batch")
LABEL = Op("label")
LABEL_MAP = Op("label_map")
"""The target of a segmentation data set: a picture of class indices."""
LABELLED = Op("labelled")
CLASS_NUMBERS = Op("class_numbers")
"""Integer labels from a loader; the keyword `classes` says how many there are."""
IMAGE = Op("image")
VIDEO_FRAME = Op("video_frame")
"""A frame that OpenCV read from a camera or a file."""
IMAGE_TRANSFORM = Op("image_transform")
MOVED_ALONG = Op("moved_along")
"""A mask that one call moved together with a picture. The keyword `leader` is what became of that."""
RESIZE = Op("resize")
AUGMENT = Op("augment")
"""A random transform's output. The call's `layer` is the transform."""
SHUFFLE = Op("shuffle")
WORKER = Op("worker")
"""The number that a loader gives to `worker_init_fn`."""
RANDOM_SPLIT = Op("random_split")
TRAIN_TEST_SPLIT = Op("train_test_split")
FOLDS = Op("folds")
PART = Op("part")
"""One side of a split."""
RESAMPLED = Op("resampled")

# Tables and estimators
READ = Op("read")
TABLE = Op("table")
COLUMN = Op("column")
CELL = Op("cell")
CONCAT = Op("concat")
DUMMIES = Op("dummies")
APPLIED = Op("applied")
COUNTER = Op("counter")
TRANSFORM = Op("transform")
"""A preprocessing step's output. Its arguments are the step, then the data."""
PREDICT = Op("predict")
"""A model's predictions. Its arguments are the model, then the data."""

# Keras
INPUT = Op("input")
KERAS_LAYER = Op("keras_layer")
"""A layer or model that is no neutral operation."""
KERAS_FIT = Op("keras_fit")
NEW_VARIABLE = Op("new_variable")
"""`tf.Variable`."""
NEW_WEIGHT = Op("new_weight")
"""`add_weight`."""

# Stages of a `tf.data` pipeline
DATASET_BATCH = Op("dataset_batch")
DATASET_PADDED_BATCH = Op("dataset_padded_batch")
DATASET_CACHE = Op("dataset_cache")
DATASET_ENUMERATE = Op("dataset_enumerate")
DATASET_FILTER = Op("dataset_filter")
DATASET_MAP = Op("dataset_map")
DATASET_PREFETCH = Op("dataset_prefetch")
DATASET_REPEAT = Op("dataset_repeat")
DATASET_SHARD = Op("dataset_shard")
DATASET_SHUFFLE = Op("dataset_shuffle")
DATASET_SKIP = Op("dataset_skip")
DATASET_TAKE = Op("dataset_take")
DATASET_LIST_FILES = Op("dataset_list_files")
DATASET_FLOW_FROM_DIRECTORY = Op("dataset_flow_from_directory")
DATASET_IMAGE_DATASET_FROM_DIRECTORY = Op("dataset_image_dataset_from_directory")

# Hugging Face
HUB_LOAD = Op("hub_load")
HUB_SPLIT = Op("hub_split")
"""One split of a `DatasetDict`. Its arguments are the dict, then the name."""
HUB_MAP = Op("hub_map")
HUB_CONVERT = Op("hub_convert")
"""The same rows, in another format or with other columns."""
HUB_REORDER = Op("hub_reorder")
HUB_SELECT = Op("hub_select")
HUB_SUBSET = Op("hub_subset")
"""Some rows, not picked by position: `filter`, `shard`."""
HUB_JOIN = Op("hub_join")
TOKENIZE = Op("tokenize")
"""Its arguments are the tokenizer, then the text."""
CHAT_TEMPLATE = Op("chat_template")
COLLATE = Op("collate")
LOAD_ADAPTER = Op("load_adapter")
NOISE_SCHEDULE = Op("noise_schedule")
"""What a diffusion scheduler makes of samples, such as `add_noise`."""

# JAX
KEY_FROM_SEED = Op("key_from_seed")
KEY_SPLIT = Op("key_split")
KEY_FOLD_IN = Op("key_fold_in")
KEY_FRESH = Op("key_fresh")
AT_UPDATE = Op("at_update")
"""`x.at[i].set(v)` and its kin."""
UPDATED_COPY = Op("updated_copy")
"""Any other operation whose only effect is the changed copy that it returns."""
TRACER = Op("tracer")
BATCHED = Op("batched")
LEAF = Op("leaf")
TREE_MAP = Op("tree_map")
CALLBACK = Op("callback")
FLAX_INIT = Op("flax_init")
FLAX_APPLY = Op("flax_apply")
FLAX_PARAMETER = Op("flax_parameter")
STATE_PARAMETERS = Op("state_parameters")
"""The parameters as a new train state holds them."""
OPTIMIZER_STATE = Op("optimizer_state")
OPTIMIZER_UPDATE = Op("optimizer_update")
