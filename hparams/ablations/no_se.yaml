# Without squeeze-and-excitation.
extends: ../ecapa_c512.yaml
se_channels: 0
