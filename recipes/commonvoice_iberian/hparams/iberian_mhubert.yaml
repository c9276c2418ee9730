# The settings are in samevoice's iberian_mhubert.yaml, which `samevoice init DIR`
# copies out. Any of its keys can be set below, or given as --key value.
extends: iberian_mhubert

data_folder: !PLACEHOLDER  # the folder that holds Common Voice
output_folder: results/commonvoice_iberian/iberian_mhubert
