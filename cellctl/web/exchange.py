"""Reading a request and refusing one, the same for every view."""

from http import HTTPStatus
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cellctl.records.history import LARGEST_ID


class Refusal(Exception):
    """Its message is shown on the page."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.CONFLICT) -> None:
        super().__init__(message)
        self.status = status


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_max_length=256)


class Paging(Form):
    before: int = Field(default=LARGEST_ID, ge=0, le=LARGEST_ID)


F = TypeVar("F", bound=Form)


async def read_form(request: web.Request, form: type[F]) -> F:
    """From the JSON body of a POST, or else from the query, whose empty fields count as absent."""
    try:
        if request.method == "POST":
            return form.model_validate_json(await request.read())
        return form.model_validate({name: value for name, value in request.query.items() if value})
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "the request"
        raise Refusal(f"{place}: {problem['msg']}", HTTPStatus.BAD_REQUEST) from None
