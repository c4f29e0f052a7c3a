"""A local model's weights: downloaded and quantised once, then loaded in about a second."""

from __future__ import annotations

import hashlib
import json
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import constants, snapshot_download

from guardpipe.errors import ModelError, UsageError

# The repositories also hold large ONNX copies of the weights.
_FILES = ["*.json", "*.jinja", "*.safetensors"]

_QUANTISE = """
import sys
from mistralrs import Runner, Which
source, target, kind = sys.argv[1:]
Runner(Which.Plain(model_id=source, write_uqff=target), in_situ_quant=kind, token_source="none")
"""


def quantised_folder(name: str, quantization: str | None) -> Path:
    """Return a folder of quantised weights, which is kept in the Hugging Face cache.

    It appears whole or not at all, so an interrupted first use is simply done again.
    """
    source = Path(name).expanduser()
    is_folder = (source / "config.json").is_file()
    if not is_folder and (source.is_absolute() or name.startswith(".") or source.exists()):
        raise UsageError(f"{name!r} is not a folder with config.json and .safetensors weights.")
    origin = _fingerprint(source) if is_folder else name
    key = hashlib.sha256(f"{origin} {quantization} {version('mistralrs')}".encode()).hexdigest()
    cache = Path(constants.HF_ASSETS_CACHE, "guardpipe")
    target = cache / f"{source.name}-{key[:12]}"
    if target.is_dir():
        return target
    if not is_folder:
        _announce(f"Downloading {name} from Hugging Face, unless it is cached.")
        source = Path(snapshot_download(name, allow_patterns=_FILES))
    _announce(f"Quantising {name} into {target}. This is done once, and may take a minute.")
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        draft = Path(scratch, "weights")
        draft.mkdir()
        _quantise(source, draft, quantization or _best_quantization(source))
        try:
            draft.rename(target)
        except OSError:
            if not target.is_dir():  # Otherwise another process was quicker.
                raise
    return target


def _fingerprint(folder: Path) -> str:
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    return str([(file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _best_quantization(folder: Path) -> str:
    """Q4K packs rows in blocks of 256, and is several times slower on rows of other lengths."""
    config = json.loads((folder / "config.json").read_bytes())
    return "Q4K" if config.get("hidden_size", 1) % 256 == 0 else "Q8_0"


def _quantise(source: Path, target: Path, quantization: str) -> None:
    # In this process, mistralrs would hold the interpreter lock throughout and ignore Ctrl-C.
    command = [sys.executable, "-P", "-c", _QUANTISE, source, target / "model.uqff", quantization]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)  # type: ignore[arg-type]
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise ModelError(f"The weights in {source} could not be quantised: {cause}")


def _announce(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
