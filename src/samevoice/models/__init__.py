"""The networks. They import nothing from samevoice, so that an export can carry a copy."""
