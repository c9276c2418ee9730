# The settings are in samevoice's iberian_ecapa.yaml, which `samevoice init DIR`
# copies out. Any of its keys can be set below, or given as --key value.
extends: iberian_ecapa

data_folder: !PLACEHOLDER  # the folder that holds Common Voice
output_folder: results/commonvoice_iberian/iberian_ecapa
