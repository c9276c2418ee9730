# The tuned recipe with 512 channels.
extends: ecapa_c1024_tuned.yaml
channels: 512
