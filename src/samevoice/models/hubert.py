"""HuBERT, wav2vec 2.0 or WavLM from transformers as a front end, exact under padding.

The layers are transformers' own. They are called from here because the stock forward pass lets
padding into the first norm, shortens the stack of states under LayerDrop, and waits for the host.
"""

import copy
import functools
import logging
import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

FAMILIES = ("hubert", "wav2vec2", "wavlm")


class HubertFeatures(nn.Module):
    """Hidden states, from the checkpoint `source` or from random weights of shape `config`.

    Training sees the last layer, and embedding the mean of the last `embedding_layers`. With
    `weighted_layers`, both see a learned mix of all layers. `layer` drops those above it, so that
    the last is transformers' `hidden_states[layer]`. Waves of (batch, samples) at 16 kHz
    give (batch, frames, hidden_size), with a frame every 20 ms.

    >>> tiny = {"hidden_size": 48, "num_hidden_layers": 1, "conv_dim": [8] * 7}
    >>> HubertFeatures(config=tiny).eval()(torch.randn(2, 16000))[0].shape
    torch.Size([2, 49, 48])
    """

    layer_is_kept: Tensor

    def __init__(
        self,
        source: str | None = None,
        config: dict[str, Any] | None = None,
        embedding_layers: int = 1,
        weighted_layers: bool = False,
        freeze: bool = False,
        layer: int | None = None,
    ) -> None:
        super().__init__()
        self.model = _random_model(config) if config else copy.deepcopy(_pretrained(str(source)))
        self.config, self.freeze = self.model.config, freeze
        if config is None and layer is None and has_x_vector_head(self.config):
            message = "The x-vector head of '%s' is left out: only the layers below it are used."
            logging.getLogger(__name__).warning(message, source)
        self.model.requires_grad_(not freeze)
        if self.config.model_type != "wavlm":  # Eager attention would misread a boolean mask.
            self.model.set_attn_implementation("sdpa")
        encoder = self.model.encoder
        if layer is not None:
            encoder.layers = encoder.layers[:layer]
            if self.config.do_stable_layer_norm:
                encoder.layer_norm = nn.Identity()
        depth = len(encoder.layers)
        if embedding_layers < 1:
            raise ValueError("embedding_layers must be at least 1")
        self.embedding_layers = min(embedding_layers, max(depth, 1))
        self.layer_weights = nn.Parameter(torch.zeros(depth + 1)) if weighted_layers else None
        self.register_buffer("layer_is_kept", torch.ones(depth, dtype=torch.bool), persistent=False)
        self.dropped: set[int] = set()
        self.exact_under_padding = not getattr(self.config, "conv_pos_batch_norm", False)
        self.train()

    def saved_arguments(self) -> dict[str, Any]:
        """What rebuilds this network where the checkpoint is out of reach."""
        config = self.config.to_dict()
        unused = ("_name_or_path", "id2label", "label2id")
        return {"source": None, "config": {k: v for k, v in config.items() if k not in unused}}

    def train(self, mode: bool = True) -> "HubertFeatures":
        super().train(mode)
        self.model.train(mode and not self.freeze)
        return self

    def drop_layers(self) -> list[nn.Parameter]:
        """Draw LayerDrop for the next step. Returns the parameters that get no update."""
        layers = self.model.encoder.layers
        is_kept = torch.rand(len(layers)) >= (self.config.layerdrop if self.model.training else 0)
        is_kept[0] |= self.config.model_type == "wavlm"  # Its first layer makes the position bias.
        self.dropped = {index for index, kept in enumerate(is_kept.tolist()) if not kept}
        self.layer_is_kept.copy_(is_kept, non_blocking=True)
        return [weight for index in self.dropped for weight in layers[index].parameters()]

    def forward(
        self,
        waves: Tensor,
        lengths: Tensor | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Zero-padded waves and their samples, to (batch, time, size) and their frames."""
        x, frames = self._convolve(waves, lengths)
        x = _first(self.model.feature_projection(x))
        if self.model.training and self.config.apply_spec_augment:
            x = self._mask(x, frames)
        states = self._transform(x, frames)
        if self.layer_weights is not None:
            x = torch.stack(states, dim=3) @ self.layer_weights.softmax(dim=0)
        else:
            last = states[-1:] if self.training else states[-self.embedding_layers :]
            x = sum(last[1:], last[0]) / len(last)
        return x if augment is None else augment(x), frames

    def _convolve(self, waves: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        x = _centred(waves[..., None], lengths)
        x = x * (_time_mean(x.square(), lengths) + 1e-7).rsqrt()
        for layer in self.model.feature_extractor.conv_layers:
            conv, norm = layer.conv, getattr(layer, "layer_norm", None)
            (kernel,), (stride,) = conv.kernel_size, conv.stride
            lengths = None if lengths is None else (lengths - kernel) // stride + 1
            if isinstance(norm, nn.GroupNorm):
                windows = x.flatten(1).unfold(1, kernel, stride)
                x = _normalised_product(windows, conv.weight.flatten(1), norm, lengths)
            else:
                # As an image one row high, (batch, time, channels) is convolved without a copy.
                image = x[:, None].permute(0, 3, 1, 2)
                x = functional.conv2d(image, conv.weight[:, :, None], conv.bias, (1, stride))
                x = x[:, :, 0].mT
                x = x if norm is None else norm(x)
            x = layer.activation(x)
        return x, lengths

    def _mask(self, x: Tensor, frames: Tensor | None) -> Tensor:
        config = self.config
        batch, size, width = x.shape
        if config.mask_time_prob > 0:
            real = torch.full((batch,), size, device=x.device) if frames is None else frames
            share, span = config.mask_time_prob, config.mask_time_length
            hidden = _random_spans(real, size, share, span, config.mask_time_min_masks)
            x = torch.where(hidden[..., None], self.model.masked_spec_embed.to(x.dtype), x)
        if config.mask_feature_prob > 0:
            real = torch.full((batch,), width, device=x.device)
            share, span = config.mask_feature_prob, config.mask_feature_length
            x = x * ~_random_spans(real, width, share, span, config.mask_feature_min_masks)[:, None]
        return x

    def _transform(self, x: Tensor, frames: Tensor | None) -> list[Tensor]:
        """The input of the first layer and the output of each."""
        encoder = self.model.encoder
        is_wavlm = self.config.model_type == "wavlm"
        options: dict[str, Any] = {}
        if frames is not None:
            is_real = _is_real(x, frames)
            x = x * is_real[..., None]
            options["attention_mask"] = is_real if is_wavlm else is_real[:, None, None]
        x = x + encoder.pos_conv_embed(x)
        norm_comes_last = self.config.do_stable_layer_norm
        states = [encoder.dropout(x if norm_comes_last else encoder.layer_norm(x))]
        # A CUDA graph replays every layer, so there a dropped layer's output is discarded.
        replayed = x.is_cuda and torch.cuda.is_current_stream_capturing()
        for index, layer in enumerate(encoder.layers):
            x = states[-1]
            if replayed or not (self.training and index in self.dropped):
                output = layer(x, **options)
                if is_wavlm:
                    options["position_bias"] = output[1]
                output = _first(output)
                x = output.where(self.layer_is_kept[index], x) if replayed else output
            states.append(x)
        if norm_comes_last:
            states[-1] = encoder.layer_norm(states[-1])
        return states


class TimeMean(nn.Module):
    """The mean over time, (batch, frames, size) to (batch, 1, size). Unit length outside training.

    >>> TimeMean().eval()(torch.tensor([[[2.0, 4.0], [4.0, 4.0]]]))
    tensor([[[0.6000, 0.8000]]])
    """

    exact_under_padding = True

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        frames = None if lengths is None else (lengths * features.shape[1]).round()
        mean = _time_mean(features.float(), frames)
        return mean if self.training else functional.normalize(mean, dim=2)


def _first(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    return output[0] if isinstance(output, tuple) else output


def _is_real(x: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(x.shape[1], device=x.device) < lengths[:, None]


def _time_mean(x: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        return x.mean(dim=1, keepdim=True)
    return (x * _is_real(x, lengths)[..., None]).sum(dim=1, keepdim=True) / lengths[:, None, None]


def _centred(x: Tensor, lengths: Tensor | None) -> Tensor:
    x = x - _time_mean(x, lengths)
    return x if lengths is None else x * _is_real(x, lengths)[..., None]


def _normalised_product(
    windows: Tensor, weight: Tensor, norm: nn.GroupNorm, lengths: Tensor | None
) -> Tensor:
    """The first convolution and its norm over real frames, as one product.

    Each channel's variance follows from the covariance of the ten input taps, which spares several
    passes over the largest tensor in the network.
    """
    with torch.autocast(windows.device.type, enabled=False):
        centred = _centred(windows, lengths)
        count = windows.shape[1] if lengths is None else lengths[:, None, None]
        covariance, taps = centred.double().mT @ centred.double() / count, weight.double().T
        variance = ((covariance @ taps) * taps).sum(dim=1, keepdim=True).float()
        scaled = weight.T * norm.weight * (variance + norm.eps).rsqrt()
    return torch.baddbmm(norm.bias, centred, scaled)


def _random_spans(lengths: Tensor, size: int, share: float, span: int, fewest: int) -> Tensor:
    """Masks as transformers draws them, but on the device."""
    lengths, position = lengths[:, None], torch.arange(size, device=lengths.device)
    count = share * lengths / span + torch.rand(1, device=lengths.device)
    count = count.floor().clamp(min=fewest)
    tickets = torch.rand(len(lengths), size, device=lengths.device) + (position > lengths - span)
    begun = (tickets.argsort(dim=1).argsort(dim=1) < count.minimum(lengths // span)).cumsum(dim=1)
    return begun > functional.pad(begun, (span, 0))[:, :size]


def _random_model(config: dict[str, Any]) -> Any:
    from transformers import AutoConfig, AutoModel

    return AutoModel.from_config(AutoConfig.for_model(**{"model_type": "hubert", **config}))


def has_x_vector_head(config: Any) -> bool:
    return any(name.endswith("ForXVector") for name in config.architectures or ())


def is_plain(config: Any) -> bool:
    """Whether `HubertFeatures` can run a checkpoint."""
    return config.model_type in FAMILIES and not getattr(config, "add_adapter", False)


@functools.lru_cache(maxsize=1)
def _pretrained(source: str) -> Any:
    """Read once in each process, since a study starts thousands of models from it."""
    try:
        model = read_checkpoint(source)
    except OSError as error:
        raise ValueError(
            f"the checkpoint '{source}' could not be fetched or read. Download it where "
            "huggingface.co can be reached and give its folder as --pretrained_model, or name "
            f"another HuBERT, wav2vec 2.0 or WavLM checkpoint. ({error})"
        ) from error
    if not is_plain(model.config):
        raise ValueError(f"'{source}' is not a plain HuBERT, wav2vec 2.0 or WavLM checkpoint")
    return model


def read_checkpoint(source: str, with_head: bool = False) -> Any:
    """In fp32, with its x-vector head if asked. Weights that it lacks are not made up."""
    from transformers import AutoConfig, AutoModel, AutoModelForAudioXVector, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    # For a checkpoint without safetensors, transformers would ask the hub to open a pull request.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    auto: Any = AutoModelForAudioXVector if with_head else AutoModel
    try:
        config = AutoConfig.from_pretrained(source)
        config.gradient_checkpointing = False  # Some old checkpoints would run each layer twice.
        with torch.random.fork_rng(devices=[]):
            model, report = auto.from_pretrained(
                source, config=config, dtype=torch.float32, output_loading_info=True
            )
    except Exception as error:  # The hub, safetensors and torch each raise their own.
        raise OSError(str(error).strip().partition("\n")[0]) from error
    masks = {key for key in report["missing_keys"] if key.endswith("masked_spec_embed")}
    if missing := sorted(set(report["missing_keys"]) - masks):
        raise ValueError(f"'{source}' lacks {len(missing)} weights, such as {missing[0]}")
    if masks:
        del model.base_model.masked_spec_embed
        model.config.mask_time_prob = model.config.mask_feature_prob = 0.0
    return model
