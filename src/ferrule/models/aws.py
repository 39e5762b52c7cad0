"""Bedrock's address, and signatures made with botocore's credentials."""

from __future__ import annotations

import asyncio
import importlib.util
import os
import re
from collections.abc import Mapping
from typing import Any

from ferrule.errors import ModelError, UsageError


def require_botocore() -> None:
    if importlib.util.find_spec("botocore") is None:
        raise UsageError('Bedrock needs the bedrock extra. In a Ferrule checkout, run: pip install ".[bedrock]"')


def find_region(model: str, base_url: str | None) -> str | None:
    if found := re.search(
        r"bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.|arn:[^:]+:bedrock:([^:]+):", f"{base_url} {model}"
    ):
        return found[1] or found[2]
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    import botocore.exceptions
    import botocore.session

    try:
        configured: str | None = botocore.session.Session().get_config_variable("region")
    except botocore.exceptions.BotoCoreError as error:
        raise UsageError(f"The AWS configuration cannot be read: {error}") from error
    return configured


class Signer:
    """Finding or renewing credentials may read files, run programs or call AWS, so it is done in a thread."""

    def __init__(self, url: str, region: str) -> None:
        self._url, self._region = url, region
        self._source: Any = None
        self._auth: Any = None

    async def sign(self, body: bytes, headers: Mapping[str, str]) -> Mapping[str, str]:
        source = self._source
        if self._auth is None or (hasattr(source, "refresh_needed") and source.refresh_needed()):
            await asyncio.to_thread(self._renew)
        from botocore.awsrequest import AWSRequest

        request = AWSRequest("POST", self._url, {"Content-Type": headers["Content-Type"]}, body)
        self._auth.add_auth(request)
        return {**headers, **dict(request.headers.items())}

    def _renew(self) -> None:
        import botocore.auth
        import botocore.session

        try:
            source = self._source or botocore.session.Session().get_credentials()
            credentials = source and source.get_frozen_credentials()
        except Exception as error:
            raise ModelError(f"the AWS credentials cannot be loaded ({error})") from error
        if not credentials:
            raise ModelError("there are no AWS credentials. Set AWS_BEARER_TOKEN_BEDROCK, or configure the AWS CLI")
        self._source, self._auth = source, botocore.auth.SigV4Auth(credentials, "bedrock", self._region)
