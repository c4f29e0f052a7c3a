"""Answer a question from documents, with quotes that are really in them.

Run `python examples/citations.py [MODEL]`. Without a model, the replies are scripted.
"""

import json
import sys

from pydantic import BaseModel, Field

from guardpipe import Pipeline, Problem, each
from guardpipe.builtin import numbers_in_source, only_known, quotes_in_source, redact
from guardpipe.testing import ScriptedModel

DOCUMENTS = {
    "returns": "Unused goods may be returned within 30 days. Write to returns@example.com first.",
    "refunds": "Refunds are paid within 5 working days of the goods reaching us.",
}


class Citation(BaseModel):
    document: str = Field(description="The document's id")
    quote: str = Field(description="Its exact words")


class Answer(BaseModel):
    text: str
    citations: list[Citation]


def quoted_from_its_document(citation: Citation) -> list[Problem]:
    if citation.document not in DOCUMENTS:
        return []  # only_known drops it
    return quotes_in_source("quote", DOCUMENTS[citation.document])(citation)


answerer = Pipeline(
    Answer,
    steps=[only_known("citations/*/document", DOCUMENTS, minimum=1), redact("text")],
    checks=[each("citations", quoted_from_its_document), numbers_in_source("text", DOCUMENTS)],
)

REPLY = {
    "text": "You have 30 days: write to returns@example.com. The refund takes 5 working days.",
    "citations": [
        {"document": "returns", "quote": "may be returned within 30 days"},
        {"document": "warranty", "quote": "Postage is always free."},
        {"document": "refunds", "quote": "Refunds are paid within 5 working days"},
    ],
}

if __name__ == "__main__":
    model = sys.argv[1] if sys.argv[1:] else ScriptedModel([json.dumps(REPLY)])
    prompt = f"How do I get my money back? Answer from these documents.\n\n{json.dumps(DOCUMENTS)}"
    print(answerer.run(model, prompt).value.model_dump_json(indent=2))
