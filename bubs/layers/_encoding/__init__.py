"""The parts of `InputEncoder`: its arrays and its datasets."""
