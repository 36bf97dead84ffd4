"""Colonies of rod-shaped cells: the simulation, its controllers and its checkpoints."""

from retick_checkpoint import CheckpointError
from retick_checkpoint._colony_json import CHECKPOINT_FORMAT, CHECKPOINT_VERSION
from retick_checkpoint._json_text import JSONValue
from retick_colony._backends import BackendInfo, backend_available, backend_device_count
from retick_colony._batch import RunProgress, RunStopReason, RunSummary, run_simulation
from retick_colony._biomass import biomass_volume, capsule_volume
from retick_colony._channels import ChannelMetadata, ChannelMetadataError
from retick_colony._checkpoints import (
    CheckpointBundle,
    CheckpointSourceBackend,
    load_checkpoint,
    load_checkpoint_bundle,
    save_checkpoint,
)
from retick_colony._context import ModelContext
from retick_colony._controller import (
    DivisionCallback,
    NativeController,
    RegulationCallback,
    SimulationController,
)
from retick_colony._division import UniformLengthDivision, capped_founder_length
from retick_colony._enums import (
    BackendFeature,
    BackendKind,
    ConstraintRegion,
    ExternalConstraintKind,
    RodContactLocation,
    RodEndpoint,
    SolverBreakdown,
    SolverStatus,
    SphereRegion,
)
from retick_colony._errors import (
    BatchError,
    ControllerPlanError,
    ControllerStateError,
    LegacyCompatibilityError,
)
from retick_colony._grid import (
    GridBoundary,
    GridBoundaryKind,
    GridShape,
    SignalGridAffineReaction,
    SignalGridSpec,
    SignalGridVelocityField,
    SignalIntegrationKind,
    SignalSolveParameters,
    SignalSolveReport,
)
from retick_colony._mechanics_config import MechanicsConfig, YieldingGrowth
from retick_colony._models import RunnableModel, build_model, native_simulation
from retick_colony._pickle_import import LegacyPickleImport, import_legacy_pickle
from retick_colony._plans import CellUpdate, ColumnUpdate, DivisionRequest, StepPlan
from retick_colony._random_state import capture_random_state, restore_random_state
from retick_colony._rate_builder import RateExpression, RatePlanBuilder
from retick_colony._rates import (
    CoupledRatePlan,
    RateCell,
    RateInstruction,
    RateOp,
    RatePlanError,
    SpeciesRatePlan,
)
from retick_colony._results import (
    CellContact,
    CellCorrection,
    ContactGraph,
    ExternalContact,
    ExternalContactGraph,
    MechanicsSolveResult,
    RelaxationReport,
    SolverReport,
)
from retick_colony._scenes import (
    MAX_SCENE_CHANNELS,
    SceneCell,
    SceneError,
    SceneFrame,
    capture_scene,
    dumps_scene,
    load_scene,
    parse_scene,
    save_scene,
)
from retick_colony._simulation import Simulation
from retick_colony._state import ColonyState
from retick_colony._steps import ControllerStep, DivisionEvent
from retick_colony._unpickle import LegacyPickleError
from retick_colony._values import (
    BoxConstraintInit,
    CellInit,
    CellSnapshot,
    ConstraintContactParameters,
    ContactParameters,
    CylinderConstraintInit,
    MechanicsIntegrationParameters,
    MechanicsParameters,
    PlaneConstraintInit,
    SphereConstraintInit,
)
from retick_colony._vector import Vec3
from retick_colony.legacy._adapter import LegacyModelAdapter
from retick_colony.legacy._cells import LegacyCell
from retick_colony.legacy._models import build_legacy_model, resume_legacy_model

__all__ = [
    "CHECKPOINT_FORMAT",
    "CHECKPOINT_VERSION",
    "MAX_SCENE_CHANNELS",
    "BackendFeature",
    "BackendInfo",
    "BackendKind",
    "BatchError",
    "BoxConstraintInit",
    "CellContact",
    "CellCorrection",
    "CellInit",
    "CellSnapshot",
    "CellUpdate",
    "ChannelMetadata",
    "ChannelMetadataError",
    "CheckpointBundle",
    "CheckpointError",
    "CheckpointSourceBackend",
    "ColonyState",
    "ColumnUpdate",
    "ConstraintContactParameters",
    "ConstraintRegion",
    "ContactGraph",
    "ContactParameters",
    "ControllerPlanError",
    "ControllerStateError",
    "ControllerStep",
    "CoupledRatePlan",
    "CylinderConstraintInit",
    "DivisionCallback",
    "DivisionEvent",
    "DivisionRequest",
    "ExternalConstraintKind",
    "ExternalContact",
    "ExternalContactGraph",
    "GridBoundary",
    "GridBoundaryKind",
    "GridShape",
    "JSONValue",
    "LegacyCell",
    "LegacyCompatibilityError",
    "LegacyModelAdapter",
    "LegacyPickleError",
    "LegacyPickleImport",
    "MechanicsConfig",
    "MechanicsIntegrationParameters",
    "MechanicsParameters",
    "MechanicsSolveResult",
    "ModelContext",
    "NativeController",
    "PlaneConstraintInit",
    "RateCell",
    "RateExpression",
    "RateInstruction",
    "RateOp",
    "RatePlanBuilder",
    "RatePlanError",
    "RegulationCallback",
    "RelaxationReport",
    "RodContactLocation",
    "RodEndpoint",
    "RunProgress",
    "RunStopReason",
    "RunSummary",
    "RunnableModel",
    "SceneCell",
    "SceneError",
    "SceneFrame",
    "SignalGridAffineReaction",
    "SignalGridSpec",
    "SignalGridVelocityField",
    "SignalIntegrationKind",
    "SignalSolveParameters",
    "SignalSolveReport",
    "Simulation",
    "SimulationController",
    "SolverBreakdown",
    "SolverReport",
    "SolverStatus",
    "SpeciesRatePlan",
    "SphereConstraintInit",
    "SphereRegion",
    "StepPlan",
    "UniformLengthDivision",
    "Vec3",
    "YieldingGrowth",
    "backend_available",
    "backend_device_count",
    "biomass_volume",
    "build_legacy_model",
    "build_model",
    "capped_founder_length",
    "capsule_volume",
    "capture_random_state",
    "capture_scene",
    "dumps_scene",
    "import_legacy_pickle",
    "load_checkpoint",
    "load_checkpoint_bundle",
    "load_scene",
    "native_simulation",
    "parse_scene",
    "restore_random_state",
    "resume_legacy_model",
    "run_simulation",
    "save_checkpoint",
    "save_scene",
]
