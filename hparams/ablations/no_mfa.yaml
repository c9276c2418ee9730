# Only the last block's output is pooled.
extends: ../ecapa_c512.yaml
aggregate_layers: false
