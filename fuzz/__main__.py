"""Fuzz a reader: `python -m fuzz reply|stream CORPUS_FOLDER [libFuzzer options]`.

An input's first byte picks the output, and the rest is the reply. To replay a crash, give its file
in place of the folder.
"""

import json
import re
import sys
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["guardpipe"]):
    import guardpipe.pipeline.writing  # noqa: F401
    from fuzz import promises
    from fuzz.outputs import OUTPUTS

# The readers lean on regular expressions, which give no coverage to steer by, so changes are also
# made a token at a time.
TOKEN = re.compile(r'</?\w+>|"[^"]{0,12}"|\w+|```|.', re.DOTALL)
MARKS = "{}[],:\"'\\/#\n\t -.“”…\ufeff\ud83d😀"
PHRASES = r"""
    <think> </think> <reasoning> </reasoning> ``` ```json /* */ // ... {} [] [1] <city> Here:
    true false null True None NaN Infinity 0 -1 1.0 1e2 1e999 1e-999 12345678901234567890 "3" "NaN"
    0.12345678901234567890 \u0061 \ud83d \ude00 \x41 \" \' \n "bad" "SLOW" "[1]" "true" "{\"a\":1}"
    "items": "value": "type":"object", "type":"array", "properties": "index": "item": "error":
"""
WORDS = [*MARKS, *PHRASES.split(), promises.NEXT_REPLY]


def seeds(sample):
    text = json.dumps(sample)
    yield from (text, repr(sample), json.dumps(text), json.dumps({"items": sample}))
    yield f"<think>{text[:9]}</think>Here:\n```json\n{json.dumps(sample, indent=1)}\n```\nDone."
    yield f"{text}\n{text}"
    yield text[: len(text) * 3 // 4] + promises.NEXT_REPLY + json.dumps(as_entries(sample))


def as_entries(data):
    if isinstance(data, list):
        return [{"index": index, "item": item} for index, item in enumerate(data)]
    return {k: as_entries(v) for k, v in data.items()} if isinstance(data, dict) else data


def read(data):
    try:
        text = data[1:].decode(errors="surrogatepass")
    except UnicodeDecodeError:
        text = data[1:].decode(errors="replace")
    return OUTPUTS[sum(data[:1]) % len(OUTPUTS)], text


def mutate(data, most, seed):
    random = Random(seed)
    if random.random() < 0.25:
        return atheris.Mutate(data, most)
    output, text = read(data)
    tokens = TOKEN.findall(text)
    start, source = (random.randint(0, len(tokens)) for _ in range(2))
    start = random.choice([start] * 6 + [0, len(tokens)])
    word, copied = random.choice(WORDS), tokens[source : source + random.randint(1, 12)]
    new = random.choice([[], [word], [word], [word], copied, [json.dumps(output.sample)]])
    tokens[start : start + random.choice([0, 0, 1, 1, 3])] = new
    return (data[:1] + "".join(tokens).encode(errors="surrogatepass"))[:most]


def main():
    promise, corpus = getattr(promises, sys.argv.pop(1)), Path(sys.argv[1])
    if not corpus.is_file():
        corpus.mkdir(parents=True, exist_ok=True)
        for number, output in enumerate(OUTPUTS):
            for index, text in enumerate(seeds(output.sample)):
                (corpus / f"seed-{number}-{index}").write_bytes(bytes([number]) + text.encode())
    atheris.Setup(sys.argv, lambda data: promise(*read(data)), custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
