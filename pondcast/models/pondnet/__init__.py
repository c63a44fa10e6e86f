"""The pretrained forecaster. docs/pondnet.md is its model card."""
