# The Iberian study with ECAPA-TDNN trained from scratch. N and the epochs are starting points that
# have not been tried on Common Voice: check them with `samevoice interval` first.
extends: ecapa_c512.yaml

corpus: commonvoice
languages: [es, ca, gl, eu, pt]
pivot: null  # the first language

n_clips: 1000
clips_per_speaker: 50
samplings: 20
seeds: 5

number_of_epochs: 20
batch_size: 32
augment_prob: 0  # MUSAN's babble would bring other languages into training

launcher: in_place  # or local, over this machine's GPUs, or slurm

demo_settings: {n_clips: 32, clips_per_speaker: 8, samplings: 2, seeds: 1, number_of_epochs: 2}
