"""A few tools, and an embedder that needs no model."""

import re
import zlib

import numpy as np

from tests.helpers import echo


def described(name, description="", properties=None, **options):
    return echo({"properties": properties or {}}, name, description=description, **options)


TOOLS = [
    described("get_weather", "Current weather and the forecast for a city."),
    described("sendEmail", "Send a message to an address."),
    described("stock_price", "The latest price of a company's shares."),
    described("book_flight", "Reserve a seat on a plane.", {"cabin": {"enum": ["economy", "business"]}}),
    described("convert", "Change an amount into another unit.", {"to": {"description": "A currency, such as euros."}}),
]


def names(tools):
    return [each.name for each in tools]


class Synonyms:
    """Each word is a fixed random direction, which its synonyms share."""

    def __init__(self, cache_key=None, **synonyms):
        self.cache_key, self.seen, self._synonyms = cache_key, [], synonyms

    def __call__(self, texts):
        self.seen += texts
        return [sum(map(self._direction, re.findall(r"\w+", text.lower()) or [""])) for text in texts]

    def _direction(self, word):
        return np.random.default_rng(zlib.crc32(self._synonyms.get(word, word).encode())).normal(size=256)
