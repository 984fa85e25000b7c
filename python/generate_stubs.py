"""Writes the protobuf stubs: `python generate_stubs.py PROTO_FOLDER OUTPUT_FOLDER`.

Run it with the generator of requirements-stubs.txt; `.ci/python --write-stubs` does.
"""

import shutil
import subprocess
import sys
from pathlib import Path

protos, output = map(Path, sys.argv[1:])
package = output / "sumfac/v1"
shutil.rmtree(package, ignore_errors=True)
package.mkdir(parents=True)
(package / "__init__.py").write_text('"""Generated from proto/sumfac/v1."""\n')

protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{protos}"]
messages = [f"--python_out={output}", f"--pyi_out={output}"]
subprocess.run([*protoc, *messages, *protos.glob("sumfac/v1/*.proto")], check=True)
service = [f"--grpc_python_out={output}", "sumfac/v1/service.proto"]
subprocess.run([*protoc, *service], check=True)
