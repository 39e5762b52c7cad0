"""Bedrock's address, and signatures made with botocore's credentials."""

from __future__ import annotations

import asyncio
import hashlib
import os
import re
import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, urlsplit

from ferrule.errors import ModelError, UsageError


def find_region(model: str, base_url: str) -> str | None:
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
        self._address, self._region = urlsplit(url), region
        self._source: Any = None
        self._auth: Any = None
        path, query = quote(self._address.path), "&".join(sorted(self._address.query.split("&")))
        self._request_line = f"POST\n{path}\n{query}\n"

    async def sign(self, body: bytes, headers: Mapping[str, str]) -> Mapping[str, str]:
        source = self._source
        if self._auth is None or (hasattr(source, "refresh_needed") and source.refresh_needed()):
            await asyncio.to_thread(self._renew)
        auth, now = self._auth, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        signed = {"content-type": headers["Content-Type"], "host": self._address.netloc, "x-amz-date": now}
        if auth.credentials.token:
            signed["x-amz-security-token"] = auth.credentials.token
        # botocore's own request object would add a quarter to the cost of a turn.
        names, lines = ";".join(signed), "".join([f"{name}:{value}\n" for name, value in signed.items()])
        canonical = f"{self._request_line}{lines}\n{names}\n{hashlib.sha256(body).hexdigest()}"
        request = SimpleNamespace(context={"timestamp": now})
        signature = auth.signature(auth.string_to_sign(request, canonical), request)
        del signed["content-type"]
        proof = f"AWS4-HMAC-SHA256 Credential={auth.scope(request)}, SignedHeaders={names}, Signature={signature}"
        return {**headers, **signed, "Authorization": proof}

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
