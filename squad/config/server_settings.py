"""The settings of `squad serve`."""

from pydantic import Field, ValidationInfo, field_validator

from squad.config.settings import CommaList, Environment, split_commas

_SHORTEST_TOKEN = 16


class ServerSettings(Environment):
    api_token: str | None = Field(None, repr=False)
    api_read_token: str | None = Field(None, repr=False)
    api_hosts: CommaList = []

    _split = field_validator("api_hosts", mode="before")(split_commas)

    @field_validator("api_token", "api_read_token")
    @classmethod
    def _hard_to_guess(cls, token: str | None, given: ValidationInfo) -> str | None:
        if token and (len(token) < _SHORTEST_TOKEN or not all("!" <= each <= "~" for each in token)):
            raise ValueError(f"give {_SHORTEST_TOKEN} or more ASCII characters, as from `openssl rand -hex 32`")
        if token and token == given.data.get("api_token"):
            raise ValueError("it must differ from SQUAD_API_TOKEN")
        return token

    @field_validator("api_hosts")
    @classmethod
    def _names(cls, hosts: list[str]) -> list[str]:
        if any(set(host) & set("/*@ ") or host.count(":") == 1 for host in hosts):
            raise ValueError("give names such as squad.example.com, with no scheme or port, separated by commas")
        return [host.lower().strip("[]") for host in hosts]
