# The Iberian study with the small-corpus recipe in each cell, in place of the paper's ECAPA-TDNN.
# N has not been tried on Common Voice: check it with `samevoice interval` first.
extends: ecapa_small_corpus.yaml

corpus: commonvoice
languages: [es, ca, gl, eu, pt]
pivot: null  # the first language

n_clips: 1000
clips_per_speaker: 50
samplings: 20
seeds: 5

launcher: in_place  # or local, over this machine's GPUs, or slurm

demo_settings: {n_clips: 32, clips_per_speaker: 8, samplings: 2, seeds: 1, number_of_epochs: 2}
