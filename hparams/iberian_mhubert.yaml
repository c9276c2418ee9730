# The Iberian study of Buitrago and Hernando (arXiv 2607.01161) on Common Voice: five languages,
# 20 models a run, 100 runs. For other languages, extend this file (docs/language-pair.md).
#
#   python local/compute_cltm.py hparams/iberian_mhubert.yaml --data_folder COMMON_VOICE
extends: mhubert147.yaml

languages: [es, ca, gl, eu, pt]
pivot: null  # the first language

n_clips: 1000  # N
clips_per_speaker: 50
samplings: 20
seeds: 5
test_speakers: 100  # at most, in each language
test_clips_per_speaker: 10

# As in the authors' code.
trim_db: 20
embedding_speeds: [0.98, 1.0, 1.02]

launcher: in_place  # or local, over this machine's GPUs, or slurm

demo_settings: {n_clips: 16, clips_per_speaker: 4, samplings: 2, seeds: 1, test_clips_per_speaker: 4}
