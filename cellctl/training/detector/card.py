"""The model card that is written beside a trained detector."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from cellctl.atomic import write_atomically
from cellctl.referencing.detector.detection import CLASSES, Detector
from cellctl.settings.referencing import DEFAULT_THRESHOLD
from cellctl.training.detector.evaluation import Evaluation
from cellctl.training.detector.examples import OTHER, Example, unseen_scenes
from cellctl.training.detector.plan import Plan
from cellctl.training.detector.report import confusion_table, summary
from cellctl.versions import content_version, software_version

_MOST_TEST_SCENES = 500

_PUBLIC_CREDIT = """\
  They come from Innovation Hangar v2 (Roboflow Universe, CC BY 4.0; aircraft skin, with boxes round open
  holes by its authors) and github.com/Siiichenggg/YOLO-v5-VGG16-for-Screw-Detection (MIT; screws). The
  circles and classes are model-labelled. The second day and the end of each clip were held out."""

_CARD = """\
# Model card: {name}

Finds holes and fasteners in grey images, as circles of the classes {classes}.
Two int8 networks: a proposer over an image pyramid, and a verifier that classifies each proposal.

Version `{version}`, trained on {date} by cellctl {software}.

## Trained on

{sources}

{plan.steps} steps of {plan.crops} samples for the verifier,
and {plan.proposer_steps} of {plan.windows} for the proposer; seed {plan.seed}.
{earlier}
## Tested on

Rendered scenes that it was not trained on. They are hard on purpose: some elements are a few pixels wide,
cut by the frame, or all but invisible.

{summary}

{confusion}

## Limits

- F1 and F2 were tested on our own rendered scenes only. No public photograph of a temporary fastener was
  found, and their looks differ from maker to maker.
- Elements must span 3 % to 96 % of the image's height, and at least 12 pixels.
- These figures do not predict those of a station. Run `cellctl evaluate detector` on labelled images from it
  that the model was not trained on.
"""


def write_card(model: Path, plan: Plan, own: Sequence[Example], public: Sequence[Example]) -> Path:
    detector, evaluation = Detector(model), Evaluation(DEFAULT_THRESHOLD)
    for example in unseen_scenes(min(plan.scenes, _MOST_TEST_SCENES)):
        evaluation.add(example, detector)
    figures = evaluation.figures()
    sources = [f"- {plan.scenes} rendered scenes."]
    if own:
        sources.append(f"- {len(own)} of the user's images, with {_counts(own)}.")
    if public:
        sources.append(f"- {len(public)} public photographs, with {_counts(public)}.\n{_PUBLIC_CREDIT}")
    text = _CARD.format(
        name=model.name,
        classes=", ".join(CLASSES),
        version=detector.version,
        date=datetime.now(UTC).date(),
        software=software_version(),
        sources="\n".join(sources),
        plan=plan,
        earlier=_earlier_training(plan.start) if plan.start else "",
        summary=summary(figures),
        confusion=confusion_table(figures),
    )
    card = model.with_suffix(".md")
    write_atomically(card, text.encode())
    return card


def _earlier_training(weights: Path) -> str:
    """Copied from the card beside those weights, so that its credits stay with the model."""
    card = weights.with_suffix("").with_suffix(".md")
    text = card.read_text(encoding="utf-8", errors="replace") if card.is_file() else ""
    section = re.search(r"^## Trained on\n(.*?)\n## ", text, re.DOTALL | re.MULTILINE)
    if not section:
        version = content_version(weights.read_bytes())
        return f"\nIt started from {weights.name} (`{version}`), which has no card.\n"
    return f"\n### Before that\n{section[1]}"


def _counts(examples: Sequence[Example]) -> str:
    counts = Counter(
        int(label) for example in examples for label in example.marks[:, 0] if 0 <= label < OTHER
    )
    return ", ".join(f"{count} {CLASSES[label]}" for label, count in sorted(counts.items())) or "no element"
