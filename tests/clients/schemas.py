"""Twenty Pydantic models that cover what Pydantic writes into a JSON schema."""

import datetime
import enum
import ipaddress
import json
import uuid
from typing import Annotated, Any, Literal

import jsonschema
from pydantic import BaseModel, ConfigDict, Field, RootModel


class Scalars(BaseModel):
    text: str
    count: int
    ratio: float
    flag: bool
    nothing: None


class Defaults(BaseModel):
    """Nothing here is required but `id`."""

    title: str = "untitled"
    id: int = Field(description="A number.", examples=[7])
    note: str | None = None
    done: bool = False


class Color(enum.Enum):
    RED = "red"
    REDDISH = "reddish"
    QUOTED = 'say "grün"\n'


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 10


class Enums(BaseModel):
    color: Color
    level: Level
    mixed: Literal["a", 1, True, None]
    fixed: Literal["v1"]


class IntegerBounds(BaseModel):
    age: int = Field(ge=0, le=120)
    debt: int = Field(gt=-1000, lt=-17)
    year: int = Field(ge=1999)
    offset: int = Field(le=5)


class NumberBounds(BaseModel):
    chance: float = Field(ge=0, le=1)
    price: float = Field(gt=0)
    tilt: float = Field(gt=-2.5, lt=0.125)


class Lengths(BaseModel):
    code: str = Field(min_length=3, max_length=3)
    short: str = Field(max_length=5)
    long: str = Field(min_length=12)


class Patterns(BaseModel):
    plate: str = Field(pattern=r"^[A-Z]{2}-\d{3,4}$")
    version: str = Field(pattern=r"^v\d{1,2}(\.\d{1,2}){0,2}(-(alpha|beta))?$")
    path: str = Field(pattern=r'^["\\/a]{2,6}$')
    anywhere: str = Field(pattern="[xyz]")


class Times(BaseModel):
    day: datetime.date
    moment: datetime.datetime
    clock: datetime.time


class Identifiers(BaseModel):
    key: uuid.UUID
    host: ipaddress.IPv4Address


class Lists(BaseModel):
    tags: list[str] = Field(min_length=1, max_length=3)
    grid: list[list[int]]
    pair: list[bool] = Field(min_length=2, max_length=2)


class Tuples(BaseModel):
    entry: tuple[int, str, bool]
    rest: tuple[Level, ...]


class Maps(BaseModel):
    counts: dict[str, int]
    flags: dict[str, list[bool]]


class Address(BaseModel):
    city: str
    zip: str = Field(pattern=r"^\d{5}$")


class Nested(BaseModel):
    home: Address
    work: Address | None = Field(description="A reference with a keyword beside it.")
    past: list[Address] = Field(max_length=2)


class Unions(BaseModel):
    value: int | str | list[int]
    place: Address | Defaults


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    good: bool


class Tagged(BaseModel):
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(min_length=1)


class Tree(BaseModel):
    value: int
    children: list["Tree"] = Field(max_length=2)


class Negation(BaseModel):
    negate: "Expression"


class Expression(BaseModel):
    term: Negation | int


class Aliases(BaseModel):
    model_config = ConfigDict(extra="forbid")

    size: int = Field(alias="größe 大")
    quoted: bool = Field(alias='a "b" \\ c')
    reference: bool = Field(alias="$ref")


class Anything(BaseModel):
    value: Any
    extra: dict[str, Any]


class Root(RootModel[list[Color | Cat]]):
    pass


MODELS: list[type[BaseModel]] = [
    Scalars,
    Defaults,
    Enums,
    IntegerBounds,
    NumberBounds,
    Lengths,
    Patterns,
    Times,
    Identifiers,
    Lists,
    Tuples,
    Maps,
    Nested,
    Unions,
    Tagged,
    Tree,
    Expression,
    Aliases,
    Anything,
    Root,
]


def response_format(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def validate(text: str, schema: dict[str, Any]) -> None:
    """Raises unless `text` is JSON that fits `schema`, formats included."""
    validator = jsonschema.Draft202012Validator
    validator(schema, format_checker=validator.FORMAT_CHECKER).validate(json.loads(text))
