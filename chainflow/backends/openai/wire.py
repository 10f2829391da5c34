"""The parts of a server's JSON that chainflow reads. Servers leave out or null any of them."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field


class Delta(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    text: str | None = None
    delta: Delta | None = Field(None, validation_alias=AliasChoices("delta", "message"))
    finish_reason: str | None = None


class PromptDetails(BaseModel):
    cached_tokens: int | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: PromptDetails | None = None


class Chunk(BaseModel):
    """One event of a stream, or the whole answer of a server that does not stream."""

    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: Any = None
    content: Any = None
    """Only in llama-server's own API, which has the same paths but for /v1."""


class Complaint(BaseModel):
    message: str
    param: Any = None
    code: Any = None


class Failure(BaseModel):
    error: Complaint


class ListedModel(BaseModel):
    owned_by: str | None = None


class ModelList(BaseModel):
    data: list[ListedModel]
