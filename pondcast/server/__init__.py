"""The composition root, and the settings that apply to the whole process."""
