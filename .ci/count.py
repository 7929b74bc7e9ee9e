"""Print "N passed, N failed" over notebooks and tests: count.py MAKE_TEST_LOG JUNIT_FOLDER FAILED_CHECKS."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

log, junit, failed = Path(sys.argv[1]).read_text(errors="replace"), Path(sys.argv[2]), int(sys.argv[3])

# nbdev_test prints no count. A notebook passed if it completed and is not in the closing list of failures.
notebooks = [path for path in Path("nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts]
failures = log.partition("Failed On The Following Notebooks:")[2]
passed = log.count("- Completed ") - len(re.findall(r"^\t.*\.ipynb$", failures, re.MULTILINE))
failed += len(notebooks) - passed

for report in (junit / "tests-1.xml", junit / "tests-2.xml"):
    if not report.exists():
        failed += 1
        continue
    outcomes = [{child.tag for child in case} for case in ElementTree.parse(report).iter("testcase")]
    failed += sum(bool(outcome & {"failure", "error"}) for outcome in outcomes)
    passed += sum(not outcome & {"failure", "error", "skipped"} for outcome in outcomes)

print(f"{passed} passed, {failed} failed")
sys.exit(failed > 0)
