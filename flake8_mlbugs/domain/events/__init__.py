"""What a program does, in terms that are the same for every library."""

from flake8_mlbugs.core.flow.notes import (
    Appended,
    AttributeSet,
    Augmented,
    Constructed,
    Discarded,
    Dispatched,
    ItemSet,
    OuterSet,
    Replaced,
    Tested,
    Unpacked,
)
from flake8_mlbugs.core.flow.unseen import Unseen
from flake8_mlbugs.domain.events.autograd import ChangedInPlace, GradientSwitched
from flake8_mlbugs.domain.events.fitting import (
    MetricComputed,
    ModelFitted,
    Predicted,
    Resampled,
    RowsSplit,
    StepFitted,
)
from flake8_mlbugs.domain.events.functional import KeyUsed, SequenceAsArray, StateAdvanced, StateCreated, Use
from flake8_mlbugs.domain.events.keras import (
    DRIVEN,
    LAYER_CALL,
    TAPES,
    Compiled,
    GradientsApplied,
    GradientTaken,
    LayerCalled,
    LossApplied,
    MetricUsed,
    Targets,
    Trained,
    Unset,
)
from flake8_mlbugs.domain.events.language import BATCHED, COLLATED, OwnLoss
from flake8_mlbugs.domain.events.loading import (
    DRAWS,
    EPOCH_SEEDED,
    HOST_DRAWS,
    SAMPLE_TRANSFORM,
    STREAM,
    BatchDrawn,
    LoaderBuilt,
    LoaderGiven,
    SeedSet,
)
from flake8_mlbugs.domain.events.modules import PRETRAINED, READY_MADE, WEIGHTED, Applied, NotCalled, Repeated
from flake8_mlbugs.domain.events.processes import (
    DDP,
    FSDP,
    GENERATORS,
    Prepared,
    ReadByWorkers,
    Relayed,
    Unwrapped,
)
from flake8_mlbugs.domain.events.shapes import (
    AxisCompared,
    ColumnMetVector,
    LossShapes,
    Reshaped,
    SequenceRead,
    SizesClash,
)
from flake8_mlbugs.domain.events.tracing import (
    TRACE,
    Host,
    HostCall,
    Trace,
    Tracer,
    Tracing,
    recording_at,
    traces_at,
    tracing,
)
from flake8_mlbugs.domain.events.training import (
    ACCUMULATE,
    AUTOCAST,
    FORWARD,
    FRAMEWORK,
    GRAD,
    Autocast,
    Backward,
    Forward,
    GradientsCleared,
    GradientsClipped,
    GradientsRead,
    LossComputed,
    ModeSet,
    ParametersGiven,
    SchedulerDriven,
    SchedulerMade,
    SchedulerStep,
    Step,
    TrainerFed,
    TrainerRun,
    Unscaled,
    WeightsLoaded,
)
