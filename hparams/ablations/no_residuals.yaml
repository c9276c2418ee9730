# No residual connections.
extends: ../ecapa_c512.yaml
residuals: none
