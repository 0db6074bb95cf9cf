"""A session, for reading."""

from evorec.agents import labels
from evorec.results import Transcript
from evorec.text import one_line


def transcript_text(transcript: Transcript) -> str:
    lines = [f"User {one_line(transcript.user)}, served by: {one_line(transcript.recommender, 100)}"]
    before = transcript.memory.splitlines()
    lines += [f"  {one_line(line)}" for line in before if line.startswith((labels.PERSONA, labels.HEARD))]
    for number, visit in enumerate(transcript.visits, 1):
        for count, page in enumerate(visit.pages, 1):
            lines.append(f"  Visit {number}, page {count}")
            lines += [
                f"    {f'{item.rating}/5' if item.rating else 'skip':4}  {item.title}"
                + " (launched)" * (item.title in page.launched)
                for item in page.items
            ]
            lines.append(f'    "{one_line(page.reason)}"' + " (leaves)" * page.left)
            lines += [f'    Says to the recommender: "{one_line(page.remark)}"'] * bool(page.remark)
        lines.append(f"  Satisfaction {visit.satisfaction:.2f}")
        after = visit.memory.splitlines()
        lines += [f"  Memory + {one_line(line)}" for line in after if line not in before]
        lines += [f"  Memory - {one_line(line)}" for line in before if line not in after]
        before = after
    return "\n".join(lines) + "\n"
