"""`fair-seldonian clear-cache`."""

import shutil
from pathlib import Path

from rich.filesize import decimal

from ..jobs import Request
from ..runtime.home import stage_cache, trial_cache


def run(request: Request) -> int:
    home, freed = request.config.home, 0
    for folder in filter(Path.is_dir, (stage_cache(home), trial_cache(home))):
        freed += sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        shutil.rmtree(folder)
    print(f"Cleared {decimal(freed)} from the cache in {home}.")
    return 0
