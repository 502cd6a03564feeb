import ast
import sys
from importlib.metadata import packages_distributions

from fair_seldonian.flows.tracking.models import REQUIREMENTS, library_sources

# Imported inside `to_html`, which a served model never calls.
PAGES = ("fair_seldonian/report/certificate_page", "fair_seldonian/report/monitor_page")


def test_the_logged_requirements_cover_all_that_the_shipped_code_imports():
    sources, imported = library_sources(), set()
    for path, source in sources.items():
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imported |= {each.name.partition(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
            elif isinstance(node, ast.ImportFrom) and node.module:
                ours = "/".join([*path.split("/")[: -node.level], *node.module.split(".")])
                is_shipped = {f"{ours}.py", f"{ours}/__init__.py"} & sources.keys()
                assert is_shipped or (ours in PAGES and node.col_offset), f"{path} needs {ours}"
    providers = packages_distributions()
    assert {providers[name][0] for name in imported - sys.stdlib_module_names} <= set(REQUIREMENTS)
