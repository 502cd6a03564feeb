"""`fair-seldonian clear-cache`."""

import shutil

from rich.filesize import decimal

from ..config.composing import Request
from ..runtime.home import stage_cache, trial_cache


def run(request: Request) -> int:
    config = request.configs[0]
    freed = 0
    for folder in (stage_cache(config.home), trial_cache(config.home)):
        if folder.is_dir():
            freed += sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            shutil.rmtree(folder)
    print(f"Cleared {decimal(freed)} from the cache in {config.home}.")
    return 0
