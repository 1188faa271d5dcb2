"""Reading descheduler's fields strictly, since one that we do not know may be a restriction."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from trimtab.base.errors import BadInputError

_MOST_PROBLEMS = 5


def _whole(number: object) -> object:
    """Helm holds every number as a float, so a template can print 2592000 as 2.592e+06."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


Whole = Annotated[StrictInt, BeforeValidator(_whole)]
Count = Annotated[Whole, Field(ge=0, lt=2**32)]


class Fields(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        """A field that is `null` has its default."""
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                raise ValueError(
                    f"{quoted(key)} is not a field that Trimtab knows, and may be a restriction. "
                    f"{did_you_mean(str(key), known)}Correct or remove it"
                )
        return {key: value for key, value in given.items() if value is not None}


AnyModel = TypeVar("AnyModel", bound=BaseModel)


def read(model: type[AnyModel], given: object, where: str) -> AnyModel:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = [_problem(each, where) for each in error.errors()[:_MOST_PROBLEMS]]
        raise BadInputError(" ".join(problems)) from error


def quoted(value: object) -> str:
    return repr(value)[:70]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word[:100], list(known), 1, cutoff=0.8)
    return f"Did you mean {close[0]}? " if close else ""


def _problem(error: ErrorDetails, where: str) -> str:
    path = ".".join(str(part) for part in error["loc"] if part != "[key]")
    subject = f"{where}, {path}" if path else where
    match error["type"]:
        case "value_error":
            return f"{subject}: {error['ctx']['error']}."
        case "missing":
            return f"{subject} is missing."
        case "model_type" | "dict_type":
            return f"{subject} must hold `key: value` pairs, indented under it."
        case "string_type":
            return f"{subject} is {quoted(error['input'])}, but must be text. Quote it."
        case "int_type" | "float_type" if isinstance(error["input"], str):
            cure = "must be a number, with no quotes or unit"
            return f"{subject} is {quoted(error['input'])}, but {cure}."
    message = error["msg"]  # it may quote choices, whose case matters
    return f"{subject} is {quoted(error['input'])}: {message[0].lower()}{message[1:]}."
