"""A rule that never returns does not keep the process alive."""

import subprocess
import sys

from tests.faults.server import PATIENCE_SECONDS

PROGRAM = """
import asyncio, threading
from guardpipe import Pipeline, repair

def blocks(value):
    threading.Event().wait()

async def blocks_a_thread(value):
    await asyncio.to_thread(blocks, value)

def pipeline(*repairs):
    return Pipeline(int, repairs=[repair(rule, timeout=0.05) for rule in repairs])

assert pipeline(blocks, blocks_a_thread).verify(1).ok
assert asyncio.run(pipeline(blocks).averify(1)).ok
"""


def test_the_process_exits_with_repairs_still_hung():
    subprocess.run([sys.executable, "-c", PROGRAM], timeout=PATIENCE_SECONDS, check=True)
