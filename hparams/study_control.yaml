# study_demo's control: the languages are identical, and only their speakers differ.
extends: study_demo.yaml

synthetic_corpus:
    speakers: 120
    bilinguals: 24
    clips: 8
    language_effect: 0.0
    population_effect: 0.6
