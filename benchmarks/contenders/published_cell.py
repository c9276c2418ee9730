"""One model of the published CLTM procedure, written plainly with transformers."""

import time
from pathlib import Path

import soundfile
import torch
import torchaudio
from transformers import HubertModel

from benchmarks.measuring import as_contender


def load(path: Path, device: str) -> torch.Tensor:
    samples, rate = soundfile.read(path, dtype="float32")
    wave = torchaudio.functional.resample(torch.from_numpy(samples), rate, 16_000)
    return ((wave - wave.mean()) / wave.std())[None].to(device)


def main(checkpoint: str, folder: str, clips: int, device: str, precision: str) -> dict:
    """Train on that many clips, and embed as many others."""
    files = sorted(Path(folder).rglob("*.mp3"))
    speakers = sorted({path.parent for path in files[:clips]})
    model = HubertModel.from_pretrained(checkpoint).to(device).train()
    head = torch.nn.Linear(model.config.hidden_size, len(speakers)).to(device)
    weights = [*model.parameters(), *head.parameters()]
    optimizer = torch.optim.AdamW(weights, lr=1e-5, weight_decay=0)
    autocast = torch.autocast(device, torch.bfloat16, enabled=precision == "bf16")

    def update(path: Path) -> float:
        label = torch.tensor([speakers.index(path.parent)], device=device)
        with autocast:
            logits = head(model(load(path, device)).last_hidden_state.mean(dim=1))
        loss = torch.nn.functional.cross_entropy(logits.float(), label)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        return loss.item()

    # The first update also allocates and plans, so it counts as start-up.
    update(files[0])
    began = time.perf_counter()
    for path in files[1:clips]:
        update(path)
    trained = time.perf_counter()
    model.eval()
    with torch.inference_mode(), autocast:
        for path in files[-clips:]:
            states = model(load(path, device), output_hidden_states=True).hidden_states
            torch.stack(states[-4:]).mean(dim=(0, 2)).cpu()
    return {
        "update": (trained - began) / (clips - 1),
        "embed": (time.perf_counter() - trained) / clips,
    }


if __name__ == "__main__":
    as_contender(main)
