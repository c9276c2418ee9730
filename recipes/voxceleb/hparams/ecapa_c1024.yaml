# The settings are in samevoice's ecapa_c1024.yaml, which `samevoice init DIR`
# copies out. Any of its keys can be set below, or given as --key value.
extends: ecapa_c1024

data_folder: !PLACEHOLDER  # the folder that holds VoxCeleb
output_folder: results/voxceleb/ecapa_c1024
