"""protocols/openapi.json says what the server does, and Schemathesis cannot break the server."""

import json
import os
import subprocess
import sys
from pathlib import Path

from heagg.service.app import openapi

PUBLISHED = Path(__file__).parents[2] / "protocols" / "openapi.json"
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
]


def meaning(node):
    """Without what releases of FastAPI and msgspec word or order differently."""
    if isinstance(node, list):
        return sorted(map(meaning, node), key=lambda item: json.dumps(item, sort_keys=True))
    if not isinstance(node, dict):
        return float(node) if type(node) is int else node
    kept = {key: meaning(value) for key, value in node.items() if key not in ("title", "openapi")}
    return {key: value for key, value in kept.items() if value not in ({}, [])}


def test_the_published_description_is_current():
    assert meaning(json.loads(PUBLISHED.read_text())) == meaning(openapi()), (
        "run: python -m heagg.service > protocols/openapi.json"
    )


def test_schemathesis_finds_nothing(site, tmp_path):
    """For a longer run, raise HEAGG_TEST_FUZZ from 1."""
    effort = int(os.environ.get("HEAGG_TEST_FUZZ", 1))
    options = {
        "url": site.url,
        "header": f"Authorization: Bearer {site.admin.tokens.create('schemathesis')}",
        "checks": ",".join(CHECKS),
        "phases": "coverage,fuzzing",
        "max-examples": 5 * effort,
        "seed": effort,
        "request-timeout": 120,
        "suppress-health-check": "all",
        "generation-database": "none",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", PUBLISHED]
    command += (f"--{name}={value}" for name, value in options.items())
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 17" in result.stdout
    print(result.stdout)
