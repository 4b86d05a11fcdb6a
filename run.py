"""Run a task of noxfile.py with nothing but Python: ``python run.py demo``.

Everything is installed inside the checkout, under .venv/ and .nox/.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

if __name__ == "__main__":
    os.environ.update(PIP_NO_CACHE_DIR="1", UV_NO_CACHE="1")
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "-q", "nox[uv]>=2025.2"], check=True)
    tasks = ["-s", *sys.argv[1:]] if sys.argv[1:] else ["--list"]
    sys.exit(subprocess.call([PYTHON, "-m", "nox", *tasks], cwd=ROOT))
