import sys
from pathlib import Path

# The packages `brokers`, which starts the reference brokers, and `frames` are shared with the benchmark.
sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
