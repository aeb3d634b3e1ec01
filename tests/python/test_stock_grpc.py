"""The example of a client made from the .proto files alone."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support import ROOT

EXAMPLES = ROOT / "client" / "examples"


def output_of(*command, **settings):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120, **settings).stdout


def test_a_client_from_the_proto_alone(daemon, folder):
    pytest.importorskip("grpc_tools")
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    schemas = (ROOT / "proto").rglob("*.proto")
    output_of(sys.executable, "-m", "grpc_tools.protoc", "-I", ROOT / "proto", *outputs, *schemas)
    (Path(folder) / "warmsolve" / "__init__.py").touch()
    for address in (daemon.address, daemon.tcp_address):
        x = output_of(
            sys.executable, EXAMPLES / "stock_grpc.py", address, env=os.environ | {"PYTHONPATH": folder}
        )
        np.testing.assert_allclose(np.array(x.split(), float), [1, 2, 3])
