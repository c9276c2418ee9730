# The paper's smaller ECAPA-TDNN (6.2M parameters).
extends: ecapa_c1024.yaml
channels: 512
