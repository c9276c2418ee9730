# A whole study in minutes, on the built-in synthetic corpus, with a very small ECAPA-TDNN.
#
#   samevoice study study_demo
extends: iberian_ecapa.yaml

languages: [aa, bb, cc]
synthetic_corpus:
    speakers: 120
    bilinguals: 24
    clips: 8
    language_effect: 1.0  # 0 makes the languages the same
    population_effect: 0.0  # towards 1, the monolinguals of bb and cc sound alike

n_clips: 96
clips_per_speaker: 8
samplings: 5
seeds: 1
test_speakers: 30
test_clips_per_speaker: 6

n_mels: 40
channels: 64
mfa_channels: 96
lin_neurons: 64
res2net_scale: 2
se_channels: 16
number_of_epochs: 8
batch_size: 24
sentence_len: 1.0
lr: 0.005

demo_settings: {}
