"""Settings that gRPC reads when it is first imported."""

import os

# Recent releases default to this. Without it, even a forked child's own client hangs or crashes.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "1")
