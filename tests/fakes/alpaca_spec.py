"""Checks traffic with the fake against Alpaca's published OpenAPI file."""

import json
from functools import cache

import yaml
from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest, MockResponse

from bot.core.config import PAPER_URL


@cache
def _spec(shared):
    text = (shared / "reference" / "alpaca-trading-openapi.yaml").read_text(encoding="utf-8")
    return OpenAPI.from_dict(yaml.load(text, yaml.CSafeLoader), config=Config(spec_validator_cls=None))


def check_against_spec(shared, requests):
    """Raises for the first request, or successful answer, that the specification does not allow. Sends nothing."""
    for sent in requests:
        body = json.dumps(sent.body).encode() if sent.body else None
        request = MockRequest(PAPER_URL, sent.method, sent.path, args=sent.query, headers=sent.headers, data=body)
        _spec(shared).validate_request(request)
        if sent.status in (200, 204):
            response = MockResponse(json.dumps(sent.answer).encode(), sent.status, sent.reply_headers)
            _spec(shared).validate_response(request, response)
