"""One validated config for the arguments of `Study` and for study.yml."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from aoemf._data.journal import FEEDBACK
from aoemf._data.normalization import STANDARD_COLUMNS, normalize_name
from aoemf._data.space import Space
from aoemf._data.validation import check_limit
from aoemf.methods import Method, method_named
from aoemf.surrogates import Surrogate

MAX_CELL_SIZES = 10


def _parse_number(value: Any) -> float:
    """Accept numpy scalars and text such as "1e4", but no boolean. Integers stay `int`."""
    try:
        number = np.nan if isinstance(value, bool | np.bool_) else float(value)
    except (TypeError, ValueError):
        number = np.nan
    if not abs(number) < 1e15:
        raise ValueError("a finite number")
    return int(number) if number.is_integer() else number


def _parse_keyword(value: Any) -> Any:
    return value.strip().lower().replace("imize", "imise") if isinstance(value, str) else value


def _parse_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _resolve_method(value: Any) -> Method:
    return value if isinstance(value, Method) else method_named(str(value))


NUMBER, KEYWORD = BeforeValidator(_parse_number), BeforeValidator(_parse_keyword)
Cost = Annotated[int | float, Field(ge=0), NUMBER]
NonNegativeInteger = Annotated[int, Field(ge=0), NUMBER]
PositiveInteger = Annotated[int, Field(ge=1), NUMBER]
Aggregate = Annotated[Literal["sum", "mean", "max"], KEYWORD]
Bound = Annotated[Literal["max", "min", "max_lift", "min_lift"], BeforeValidator(normalize_name)]
Bounds = Annotated[dict[Bound, Annotated[float, NUMBER]], Field(min_length=1)]
ColumnName = Annotated[str, KEYWORD]
POSITIVE_INTEGER: TypeAdapter[int] = TypeAdapter(PositiveInteger)


class StudyConfig(BaseModel):
    """The settings that `Study` documents. Any value may be text, as study.yml supplies it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    cell_sizes: Annotated[
        list[PositiveInteger],
        BeforeValidator(_parse_list),
        AfterValidator(lambda sizes: sorted(set(sizes))),
        Field(min_length=1, max_length=MAX_CELL_SIZES),
    ] = [1000, 5000]
    method: Annotated[Any, AfterValidator(_resolve_method), Field(validate_default=True)] = (
        "stacked"
    )
    overhead: Cost = 0
    budget: Cost | None = None
    seed: NonNegativeInteger = 0
    goal: Annotated[Literal["maximise", "minimise"], KEYWORD] = "maximise"
    control: Any = None
    redeploy: bool = True
    initial_per_size: NonNegativeInteger = 2
    feedback_model: Annotated[Literal["auto", "label"], KEYWORD] = "auto"
    design: Annotated[Literal["single", "targeted"], KEYWORD] = "single"
    guardrails: dict[str, Bounds] = {}
    user_column: str | None = None
    time_column: str | None = None
    period_length: Annotated[Literal["day", "week", "month"], KEYWORD] = "week"
    aggregate: Aggregate | dict[str, Aggregate] | None = None
    columns: dict[ColumnName, str] = {}
    max_fallback_share: Annotated[float, Field(ge=0, lt=1), NUMBER] = 0.05
    metric_name: str = FEEDBACK
    metric_unit: str = ""

    @property
    def metrics(self) -> list[str]:
        """The log's columns that are modelled: the feedback, then the guardrails."""
        return [FEEDBACK, *self.guardrails]

    def get_aggregate(self, metric: str) -> str | None:
        """Return the function that combines one user's values of ``metric``, if one is set."""
        if not isinstance(self.aggregate, dict):
            return self.aggregate
        functions = {normalize_name(name): value for name, value in self.aggregate.items()}
        source = self.columns[FEEDBACK] if metric == FEEDBACK in self.columns else metric
        return functions.get(normalize_name(metric), functions.get(normalize_name(source)))

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.design == "targeted" and self.method.allocate is None:
            raise ValueError(f"Method {self.method.name!r} does not support design='targeted'")
        if self.aggregate and not self.user_column:
            raise ValueError("The setting aggregate needs user_column")
        for name in self.columns.keys() - STANDARD_COLUMNS["log"]:
            standard = ", ".join(STANDARD_COLUMNS["log"])
            raise ValueError(f"Each key of columns must be one of {standard}, not {name!r}")
        for name, bounds in self.guardrails.items():
            if normalize_name(name) in STANDARD_COLUMNS["log"]:
                raise ValueError(f"Guardrail {name!r} has the name of a standard column")
            if self.control is None and any(bound.endswith("_lift") for bound in bounds):
                raise ValueError(f"Guardrail {name!r} bounds a lift, which needs a control")
        return self


def parse_config(settings: Mapping[str, Any]) -> StudyConfig:
    """Validate settings, of which None means the default. Errors name the invalid setting."""
    for name in settings.keys() - StudyConfig.model_fields.keys():
        known = list(StudyConfig.model_fields)
        suggestions = ", ".join(get_close_matches(str(name), known) or known)
        raise ValueError(f"There is no setting {name!r}. Did you mean: {suggestions}?")
    try:
        return StudyConfig(**{name: value for name, value in settings.items() if value is not None})
    except ValidationError as error:
        raise ValueError(_describe_error(error)) from None


def parse_positive_integer(name: str, value: Any) -> int:
    try:
        return POSITIVE_INTEGER.validate_python(value)
    except ValidationError as error:
        raise ValueError(name + _describe_error(error)) from None


def _describe_error(error: ValidationError) -> str:
    first = error.errors()[0]
    # The location also names indices and the branches of a union.
    keys = [key for key in first["loc"] if isinstance(key, str) and "[" not in key]
    name = ".".join(key for key in keys if key not in ("int", "float"))
    message = first["msg"].removeprefix("Value error, ").removeprefix("Input should be ")
    if message[0].isupper():
        return f"{name}: {message.rstrip('.')}.".removeprefix(": ")
    return f"{name} must be {message}, not {first['input']!r}."


MAX_SURROGATE_PAIRS = 50_000_000


def resolve_surrogate(surrogate: Any, method: Method, space: Space) -> Surrogate | None:
    """Return the `Surrogate` that ``method`` fits, given the argument ``surrogate`` of `Study`."""
    if method.default_surrogate is None:
        return None
    if surrogate is None and (surrogate := method.default_surrogate(space)) is None:
        return None
    pair_count = space.shape[0] * space.shape[1]
    check_limit(pair_count, MAX_SURROGATE_PAIRS, "contexts × actions for a surrogate to predict")
    if not isinstance(surrogate, Surrogate):
        if not (hasattr(surrogate, "fit") and hasattr(surrogate, "get_params")):
            raise ValueError(f"surrogate must be a scikit-learn estimator, not {surrogate!r}.")
        from aoemf.surrogates.estimator import Estimator  # scikit-learn is slow to import

        surrogate = Estimator(surrogate)
    if method.needs_uncertainty and not surrogate.has_uncertainty:
        raise ValueError(
            f"Method {method.name!r} needs a surrogate with uncertainty: "
            "a SparseGP, or Ridge(has_uncertainty=True)."
        )
    return surrogate
