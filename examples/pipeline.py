"""Four agents in a row: scout, plan, implement and review. It edits the current directory.

python pipeline.py "Fix the logins that expire too soon"
"""

import sys

from squad import Squad


def main(goal: str) -> None:
    # Agents share no history. What one learns reaches the next through the conversation's handoffs.
    stages = {
        "phantom": "Find the code that matters for this goal. Save what you find as the handoff recon.md.",
        "oracle": "Plan the change from the handoff recon.md. Save the plan as the handoff plan.md.",
        "anvil": "Execute the handoff plan.md, and run the tests.",
        "inquisitor": "Review the change against the handoff plan.md, and run the tests yourself.",
    }
    with Squad() as squad:
        for preset, task in stages.items():
            report = squad.start(f"Goal: {goal}\n\n{task}", preset=preset, timeout=1800).wait()
            if report.status != "completed":
                sys.exit(f"{preset} {report.status}: {report.error}")
            print(f"{preset}: {report.text}")


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or sys.exit(__doc__))
