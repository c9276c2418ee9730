# The small network of study_demo on a corpus of bilinguals, with the adversarial head. See README.md.
extends: study_demo.yaml

synthetic_corpus: {speakers: 20, bilinguals: 40, clips: 6}
test_share: 0.35
max_held_out_speakers: 50
valid_share: 0
language_adversary: 1.0
margin_ramp: [0.0, 0.3]
back_ends: []
