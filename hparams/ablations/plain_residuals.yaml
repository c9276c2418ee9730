# Each block's residual is the output of the block before, not the sum of all.
extends: ../ecapa_c512.yaml
residuals: plain
