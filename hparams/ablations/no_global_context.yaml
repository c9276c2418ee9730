# The attention does not see the clip's mean and deviation.
extends: ../ecapa_c512.yaml
global_context: false
