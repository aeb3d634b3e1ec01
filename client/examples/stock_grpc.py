"""A client made from the .proto files alone. It needs grpcio and NumPy, and nothing of warmsolve's.

python -m grpc_tools.protoc -I proto --python_out=. --grpc_python_out=. proto/warmsolve/v1/*.proto
touch warmsolve/__init__.py    # so that the stubs come before an installed warmsolve package
PYTHONPATH=. python client/examples/stock_grpc.py unix:/tmp/solver.sock
"""

import sys

import grpc
import numpy as np
from warmsolve.v1 import options_pb2, warmsolve_pb2, warmsolve_pb2_grpc

# The matrix (-1, 2, -1) of order 3, in CSR form. Arrays travel as raw little-endian bytes.
upload = warmsolve_pb2.UploadRequest(
    header=warmsolve_pb2.UploadHeader(shape=warmsolve_pb2.Shape(rows=3, columns=3, entries=7)),
    row_indices=np.array([0, 2, 5, 7], "<i4").tobytes(),
    column_indices=np.array([0, 1, 0, 1, 2, 1, 2], "<i4").tobytes(),
    values=np.array([2, -1, -1, 2, -1, -1, 2], "<f8").tobytes(),
)

with grpc.insecure_channel(sys.argv[1]) as channel:
    solver = warmsolve_pb2_grpc.SolverStub(channel)
    session = solver.Upload(iter([upload]))
    b = np.array([0, 0, 4], "<f8")
    options = options_pb2.Options(rtol=1e-12)
    reply = solver.Solve(warmsolve_pb2.SolveRequest(session=session.id, b=b.tobytes(), options=options))
    solver.Drop(warmsolve_pb2.DropRequest(session=session.id))

if not reply.report.converged:
    sys.exit(reply.report.message)
print(*np.frombuffer(reply.x, "<f8"))
