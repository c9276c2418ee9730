# ECAPA-TDNN trained against a language classifier. The corpus must label its clips' languages.
extends: ecapa_c512.yaml

corpus: tidyvoice
language_adversary: 1.0  # the weight of the reversed gradient
