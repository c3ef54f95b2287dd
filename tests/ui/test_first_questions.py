"""What someone on call asks first about a dead node is answered within five keys of the start."""

import re

import pytest

from tests.ui.driver import running, still_demo

QUESTIONS = {
    "is it alive": ("", r"worker-7 ✗ +NotReady +✗ 12m(?s:.*)worker-7 has been unreachable for 11m"),
    "is it only this node": ("b", r"eu-west-1a +14 +13 (?s:.*)eu-west-1b +13 +13 "),
    "what is hurt": ("2", r"db-0 ✗ +1/1 +Terminating"),
    "who holds my volume": ("3", r"shop/media-data.*wanted by worker-\d+"),
    "will it clear": ("x", r"will not clear by itself"),
    "what changed": ("t", r"NotReady, unreachable"),
    "is something removing it": ("t", r"unreachable:NoExecute"),
    "has it run out of something": ("", r"CPU +requests .* 70% (?s:.*)Memory +requests .* 57% "),
    "are its agents running": ("2", r"ebs-csi-node"),
    "can it be drained": ("D", r"the drain cannot finish"),
    "what is safe, and what do I check": ("x", r"Provider ID +aws:///(?s:.*)Volume handle +vol-"),
    "what can I copy": ("Y", r"worker-7\n +Remedy .*\n +Provider ID (?s:.*)Volume handle +vol-"),
    "how does it differ from a peer": ("=", r"worker-7 and worker-\d+: what differs"),
    "is this current and complete": ("!", r"pods +\d+ +complete"),
}


JOBS = {
    "why is it pending": ("Q", r"Did you mean general\?"),
    "can we lose it": ("w", r"If worker-7 is lost"),
    "what do the failing nodes share": ("X", r"together +\d nodes"),
    "which workloads suffer": ("W", r"db +2/3 +degraded"),
    "which nodes could go": ("O", r"COULD GO"),
    "who is evicted next": ("jjM", r"Order of eviction"),
}


@pytest.mark.parametrize("job", JOBS)
async def test_job_on_a_small_screen(job):
    keys, answer = JOBS[job]
    async with running(still_demo(), (80, 24)) as app:
        await app.press(keys)
        await app.wait_for(lambda: re.search(answer, app.text))


@pytest.mark.parametrize("question", QUESTIONS)
async def test_question(question):
    keys, answer = QUESTIONS[question]
    async with running(still_demo(), (120, 35)) as app:
        await app.press(keys)
        await app.wait_for(lambda: re.search(answer, app.text))


async def test_at_120_columns_no_status_is_cut_and_a_pools_cpu_is_in_cores():
    async with running(still_demo(), (120, 35)) as app:
        status = next(line for line in app.lines if "worker-4 " in line).split()[2]
        assert status in ("Cordoned", "Ready,SchedulingDisabled")
        await app.press("O")
        assert ["CPU", "allocatable", "189.8"] in [line.split() for line in app.lines]
