# One attention weight for each frame, shared across channels.
extends: ../ecapa_c512.yaml
attention_per_channel: false
