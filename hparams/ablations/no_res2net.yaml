# One full-width dilated convolution in place of each Res2Net module.
extends: ../ecapa_c512.yaml
res2net_scale: 1
