"""Validate result files against a schema, refusing any field that it does not describe."""

import json
import sys
from pathlib import Path

import jsonschema


def closed(node):
    if "properties" in node:
        node["additionalProperties"] = False
    return node


schema_path, *result_paths = map(Path, sys.argv[1:])
schema = json.loads(schema_path.read_text(), object_hook=closed)
for path in result_paths:
    jsonschema.validate(json.loads(path.read_text()), schema)
print(len(result_paths), "valid")
